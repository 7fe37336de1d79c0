#include <gtest/gtest.h>

#include "common/text/byte_size.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"
#include "common/text/token_file.h"

namespace orrery {
namespace {

TEST(ByteSize, ReadsDecimalAndBinaryUnits) {
  EXPECT_EQ(ParseByteSize("4GiB").value(), int64_t{4} << 30);
  EXPECT_EQ(ParseByteSize("1.5 GB").value(), 1'500'000'000);
  EXPECT_EQ(ParseByteSize("512m").value(), 512 << 20);
  EXPECT_EQ(ParseByteSize("1048576").value(), 1 << 20);
}

TEST(ByteSize, RefusesNonsense) {
  for (const char* text : {"", "GiB", "-1GiB", "4 parsecs", "nan", "1e40GiB"})
    EXPECT_FALSE(ParseByteSize(text).ok()) << text;
}

TEST(NearestName, ForgivesSlipsButNotOtherWords) {
  const std::vector<std::string> names = {"spacing", "surface_tension", "density"};
  EXPECT_EQ(NearestName("spaceing", names), "spacing");
  EXPECT_EQ(NearestName("Surface-Tension", names), "surface_tension");
  EXPECT_EQ(NearestName("colour", names), std::nullopt);
}

TEST(Quote, LeavesNothingThatMovesACursor) {
  EXPECT_EQ(Quote("a\x1b[2J\n\"é"), R"("a\x1b[2J\n\"é")");
  EXPECT_TRUE(IsPrintable(Printable("\xff\xc2\x9b")));
  EXPECT_LT(Quote(std::string(10'000, 'x')).size(), 80);
}

TEST(TokenFile, LinesKeepTheirNumbersPastCommentsAndBlanks) {
  const std::vector<TokenLine> lines = TokenLines("\xef\xbb\xbf# staff\r\n\r\n a#b\tann #left\r\nc");
  ASSERT_EQ(lines.size(), 2);
  EXPECT_EQ(lines[0].number, 3);
  EXPECT_EQ(lines[0].words, (std::vector<std::string>{"a#b", "ann"}));
  EXPECT_EQ(lines[1].number, 4);
  EXPECT_EQ(lines[1].words, std::vector<std::string>{"c"});
}

TEST(TokenFile, ATokenIsPlainAsciiOfLimitedLength) {
  EXPECT_TRUE(IsWellFormedToken(std::string(kMaxTokenBytes, 'x')));
  EXPECT_FALSE(IsWellFormedToken(std::string(kMaxTokenBytes + 1, 'x')));
  for (const char* token : {"a b", "é", "a\n"}) EXPECT_FALSE(IsWellFormedToken(token)) << token;
}

}  // namespace
}  // namespace orrery
