#include "server/session/journal/journal.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <numeric>
#include <random>

#include "common/files.h"
#include "tests/support/snapshots.h"
#include "tests/support/temp_dir.h"

namespace orrery::journal {
namespace {

using test::Must;
using testing::ElementsAre;
using testing::IsEmpty;

class JournalTest : public testing::Test {
 protected:
  // Closes the journal, and opens it again as a start of the server does.
  History Reopen(bool syncs_replies = false) {
    journal.emplace();
    return journal->Open(path, {"a", "b"}, syncs_replies).value();
  }

  void Add(Cursor& cursor, Kind kind, const std::string& body, int64_t step) {
    journal->Append(cursor, journal->Reserve(kind, body).value(), {.step = step});
  }

  void Reply() {
    std::promise<absl::Status> kept;
    journal->WhenKept([&](const absl::Status& status) { kept.set_value(status); });
    Must(kept.get_future().get());
  }

  std::vector<std::string> Files() const {
    std::vector<std::string> files;
    for (const auto& file : std::filesystem::directory_iterator(path)) files.push_back(file.path());
    return files;
  }

  static std::vector<int64_t> StepsOf(History history, const Cursor& cursor) {
    std::vector<int64_t> steps;
    for (const Entry& entry : history.sessions[cursor.session].entries)
      steps.push_back(entry.header.milestone.step);
    return steps;
  }

  // Leaves one segment with three blocks of the same size, and returns its bytes.
  std::string WriteThreeBlocks() {
    Reopen();
    for (int step = 1; step <= 3; ++step) {
      Add(a, Kind::kRequest, "commands", step);
      Reply();
    }
    journal.reset();
    return ReadFile(Files().at(0)).value();
  }

  void Overwrite(const std::string& bytes) const { std::ofstream(Files().at(0), std::ios::binary) << bytes; }

  static constexpr size_t kBlock = kBlockHeaderBytes + sizeof(EntryHeader) + 8;

  const test::TempDir folder;
  const std::string path = folder.Path("journal");
  std::optional<Journal> journal;
  Cursor a{KeyOf("a")}, b{KeyOf("b")};
};

TEST_F(JournalTest, AReplyWaitsForEveryEntryBeforeIt) {
  for (const bool syncs_replies : {false, true}) {
    std::filesystem::remove_all(path);
    Reopen(syncs_replies);
    Add(a, Kind::kRequest, "push", 1);
    Add(b, Kind::kRequest, "pull", 7);
    Reply();
    // It is read as after a kill, with the journal still open.
    const History history = Folder().Open(path, {"a", "b"}).value();
    EXPECT_THAT(StepsOf(history, a), ElementsAre(1));
    EXPECT_EQ(history.sessions.at(b.session).entries.at(0).body, "pull");
    journal.reset();
    a.generation = 0;
  }
}

TEST_F(JournalTest, StepsThatNobodyIsShownShareAnEntry) {
  Reopen();
  for (int step = 1; step <= 10'000; ++step) Add(a, Kind::kSteps, "", step);
  const std::vector<int64_t> steps = StepsOf(Reopen(), a);
  EXPECT_LT(steps.size(), 1000);
  EXPECT_EQ(steps.back(), 10'000);
}

TEST_F(JournalTest, ATornLastBlockIsDroppedWhereverItIsCut) {
  std::string whole = WriteThreeBlocks();
  whole.resize(whole.size() - kBlockHeaderBytes);  // A crash leaves no closing block.
  for (size_t cut = 1; cut <= whole.size(); ++cut) {
    // The file may end there, or go on with the zeros of its reserved room.
    for (const size_t zeros : {0, 4096}) {
      Overwrite(whole.substr(0, whole.size() - cut) + std::string(zeros, 0));
      const History history = Folder().Open(path, {"a"}).value();
      EXPECT_EQ(StepsOf(history, a).size(), 3 - std::min<size_t>((cut + kBlock - 1) / kBlock, 3)) << cut;
      EXPECT_EQ(history.damages, 0) << cut;
    }
  }
}

TEST_F(JournalTest, DamageToASealedSegmentIsNoticedAndCostsOneBlock) {
  const std::string whole = WriteThreeBlocks();
  for (size_t at = whole.size() - kBlockHeaderBytes - kBlock; at < whole.size() - kBlockHeaderBytes; ++at) {
    std::string bytes = whole;
    bytes[at] ^= 0x10;
    Overwrite(bytes);
    const History history = Folder().Open(path, {"a"}).value();
    EXPECT_THAT(StepsOf(history, a), ElementsAre(1, 2)) << at;
    EXPECT_EQ(history.damages, 1) << at;
  }
}

TEST_F(JournalTest, ItKeepsJustWhatNoCheckpointHolds) {
  Reopen();
  Add(b, Kind::kRequest, "rare", 5);
  for (int step = 1; step <= 400; ++step) {
    Add(a, Kind::kRequest, std::string(100'000, 'x'), step);
    Reply();
  }
  ASSERT_GT(Files().size(), 2);
  journal->folder().Cover(a.session, a.last);
  for (int round = 0; round < 2; ++round) journal->Trim();
  EXPECT_EQ(journal->folder().bytes(), sizeof(EntryHeader) + 4);
  const History history = Reopen();
  EXPECT_THAT(StepsOf(history, a), IsEmpty());
  EXPECT_THAT(StepsOf(history, b), ElementsAre(5));

  journal->folder().Forget(b.session);
  journal->Trim();
  EXPECT_THAT(Files(), IsEmpty());
}

TEST_F(JournalTest, ALargeBodyHasAFileOfItsOwnForAsLongAsItIsNeeded) {
  const std::string body(Journal::kLongestInlineBody + 1, 'x');
  Reopen();
  ASSERT_TRUE(journal->Reserve(Kind::kReset, body + "never appended").ok());
  Add(a, Kind::kReset, body, 3);
  const Entry entry = Reopen().sessions.at(a.session).entries.at(0);
  EXPECT_EQ(Files().size(), 2);
  EXPECT_TRUE(journal->folder().ReadAttachment(entry.body).value() == body);

  std::filesystem::resize_file(journal->folder().PathOf(entry.body), 100);
  EXPECT_TRUE(absl::IsDataLoss(journal->folder().ReadAttachment(entry.body).status()));
  journal->folder().Cover(a.session, a.last);
  journal->Trim();
  EXPECT_THAT(Files(), IsEmpty());
}

TEST_F(JournalTest, ThreadsThatAppendReplyAndTrimAtOnceLoseNothing) {
  Reopen();
  {
    std::vector<std::jthread> threads;
    threads.emplace_back([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::yield()) journal->Trim();
    });
    for (Cursor* cursor : {&a, &b}) {
      threads.emplace_back([this, cursor] {
        std::mt19937 random(cursor->session);
        for (int step = 1; step <= 2000; ++step) {
          Add(*cursor, Kind::kRequest, std::string(random() % 10'000, 'x'), step);
          if (random() % 4 == 0) Reply();
        }
      });
    }
    while (threads.size() > 1) threads.pop_back();
  }
  const History history = Reopen();
  std::vector<int64_t> all(2000);
  std::iota(all.begin(), all.end(), 1);
  EXPECT_EQ(StepsOf(history, a), all);
  EXPECT_EQ(StepsOf(history, b), all);
}

}  // namespace
}  // namespace orrery::journal
