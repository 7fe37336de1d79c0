#include "client/cli/output/sink.h"

#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/output/exports/exports.h"
#include "client/cli/output/image_formats.h"
#include "client/cli/output/text_formats.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

// The %d or %04d in a file's name.
struct Counter {
  size_t at, length;
  int digits;
};

std::optional<Counter> FindCounter(const std::string& path) {
  for (size_t at = path.find('%', path.rfind('/') + 1); at != std::string::npos;
       at = path.find('%', at + 1)) {
    const std::string_view rest = std::string_view(path).substr(at + 1);
    if (rest.starts_with('d')) return Counter{at, 2, 1};
    if (rest.size() > 1 && absl::ascii_isdigit(rest[0]) && rest[1] == 'd')
      return Counter{at, 3, rest[0] - '0'};
    if (rest.size() > 2 && rest[0] == '0' && absl::ascii_isdigit(rest[1]) && rest[2] == 'd')
      return Counter{at, 4, rest[1] - '0'};
  }
  return std::nullopt;
}

absl::Status WritePng(const Shot& shot, File& file) {
  if (!shot.picture().ok()) return shot.picture().status();
  const absl::StatusOr<std::string> bytes = EncodePng(*shot.picture());
  return bytes.ok() ? file.Write(*bytes) : bytes.status();
}

class FileSink : public Sink {
 public:
  explicit FileSink(File file) : file_(std::move(file)) {}

 protected:
  File file_;
};

class JsonLinesSink final : public FileSink {
 public:
  using FileSink::FileSink;

  absl::Status Add(const Shot& shot) override {
    return shot.json().ok() ? file_.Write(*shot.json()) : shot.json().status();
  }
};

class CsvSink final : public FileSink {
 public:
  using FileSink::FileSink;

  absl::Status Add(const Shot& shot) override {
    return file_.Write((std::exchange(started_, true) ? "" : CsvHeader(shot.layout)) +
                       CsvRow(shot.layout, shot.frame));
  }

 private:
  bool started_ = false;
};

class GifSink final : public FileSink {
 public:
  GifSink(File file, Animation animation) : FileSink(std::move(file)), animation_(std::move(animation)) {}

  absl::Status Add(const Shot& shot) override {
    if (!shot.picture().ok()) return shot.picture().status();
    if (!encoder_) encoder_.emplace(*shot.picture(), animation_.swatches, animation_.frames_per_second);
    const absl::StatusOr<std::string> bytes = encoder_->Add(*shot.picture());
    return bytes.ok() ? file_.Write(*bytes, GifEncoder::kTrailer) : bytes.status();
  }

 private:
  Animation animation_;
  std::optional<GifEncoder> encoder_;
};

// Makes a file of one frame.
using Writer = absl::Status (*)(const Shot&, File&);

class LastFrameSink final : public FileSink {
 public:
  LastFrameSink(File file, Writer write) : FileSink(std::move(file)), write_(write) {}

  absl::Status Finish(const Shot& last) override { return write_(last, file_); }

 private:
  Writer write_;
};

class EveryFrameSink final : public Sink {
 public:
  EveryFrameSink(std::string pattern, Counter counter, Writer write)
      : pattern_(std::move(pattern)), counter_(counter), write_(write) {}

  absl::Status Add(const Shot& shot) override {
    File file(std::string(pattern_).replace(counter_.at, counter_.length,
                                            absl::StrFormat("%0*d", counter_.digits, written_++)));
    return write_(shot, file);
  }

 private:
  std::string pattern_;
  Counter counter_;
  Writer write_;
  int64_t written_ = 0;
};

}  // namespace

absl::StatusOr<Format> FormatOf(const std::string& path) {
  const std::string ending = absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
  if (ending == ".jsonl") return Format::kJsonLines;
  if (ending == ".csv") return Format::kCsv;
  if (ending == ".svg") return Format::kSvg;
  if (ending == ".gif") return Format::kGif;
  if (ending == ".png") return FindCounter(path) ? Format::kEveryPng : Format::kLastPng;
  if (ending == ".ply") return FindCounter(path) ? Format::kEveryPly : Format::kLastPly;
  if (ending == ".pvd") return Format::kVtk;
  if (ending == ".usda") return Format::kUsd;
  if (ending == ".npz") return Format::kNpz;
  return absl::InvalidArgumentError(absl::StrCat(
      "--out: ", Quote(path, 200), " must end in .gif, .png, .svg, .csv, .jsonl, .npz, .pvd, .usda or .ply"));
}

std::unique_ptr<Sink> MakeSink(Format format, File file, const Animation& animation, const Export& what) {
  switch (format) {
    case Format::kJsonLines:
      return std::make_unique<JsonLinesSink>(std::move(file));
    case Format::kCsv:
      return std::make_unique<CsvSink>(std::move(file));
    case Format::kSvg:
      return MakeSeriesSink(std::move(file));
    case Format::kGif:
      return std::make_unique<GifSink>(std::move(file), animation);
    case Format::kVtk:
      return MakeVtkSink(std::move(file), what);
    case Format::kUsd:
      return MakeUsdSink(std::move(file), what);
    case Format::kNpz:
      return MakeNpzSink(file.path(), what);
    default:
      break;
  }
  const Writer write = format == Format::kLastPly || format == Format::kEveryPly ? WritePly : WritePng;
  if (const auto counter = FindCounter(file.path()))
    return std::make_unique<EveryFrameSink>(file.path(), *counter, write);
  return std::make_unique<LastFrameSink>(std::move(file), write);
}

}  // namespace orrery::cli
