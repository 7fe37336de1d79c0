#include "client/cli/output/sink.h"

#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/output/exports/exports.h"
#include "client/cli/output/image_formats.h"
#include "client/cli/output/paths.h"
#include "client/cli/output/text_formats.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

absl::Status WritePng(const Shot& shot, File& file) {
  if (!shot.picture().ok()) return shot.picture().status();
  const absl::StatusOr<std::string> bytes = EncodePng(*shot.picture());
  return bytes.ok() ? file.Write(*bytes) : bytes.status();
}

class FileSink : public Sink {
 public:
  explicit FileSink(File file) : file_(std::move(file)) {}

  absl::Status Finish(const Shot& /*last*/) override { return file_.Close(); }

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

absl::Status WriteFrame(Writer write, const Shot& shot, const std::string& path) {
  File file(path);
  const absl::Status status = write(shot, file);
  return status.ok() ? file.Close() : status;
}

class LastFrameSink final : public Sink {
 public:
  LastFrameSink(std::string path, Writer write) : path_(std::move(path)), write_(write) {}

  absl::Status Finish(const Shot& last) override { return WriteFrame(write_, last, path_); }

 private:
  std::string path_;
  Writer write_;
};

class EveryFrameSink final : public Sink {
 public:
  EveryFrameSink(NumberedPath path, Writer write) : path_(std::move(path)), write_(write) {}

  absl::Status Add(const Shot& shot) override {
    return WriteFrame(write_, shot, path_.folder() / path_.NameOf(written_++));
  }

 private:
  NumberedPath path_;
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
  if (ending == ".png") return NumberedPath::Parse(path) ? Format::kEveryPng : Format::kLastPng;
  if (ending == ".ply") return NumberedPath::Parse(path) ? Format::kEveryPly : Format::kLastPly;
  if (ending == ".pvd") return Format::kVtk;
  if (ending == ".usda") return Format::kUsd;
  if (ending == ".npz") return Format::kNpz;
  return absl::InvalidArgumentError(absl::StrCat(
      "--out: ", Quote(path, 200), " must end in .gif, .png, .svg, .csv, .jsonl, .npz, .pvd, .usda or .ply"));
}

std::unique_ptr<Sink> MakeJsonLinesSink(File file) {
  return std::make_unique<JsonLinesSink>(std::move(file));
}

std::unique_ptr<Sink> MakeSink(Format format, const std::string& path, const Animation& animation,
                               const Export& what) {
  switch (format) {
    case Format::kJsonLines:
      return MakeJsonLinesSink(File(path, File::Kind::kGrowing));
    case Format::kCsv:
      return std::make_unique<CsvSink>(File(path, File::Kind::kGrowing));
    case Format::kSvg:
      return MakeSeriesSink(File(path));
    case Format::kGif:
      return std::make_unique<GifSink>(File(path, File::Kind::kGrowing), animation);
    case Format::kVtk:
      return MakeVtkSink(File(path, File::Kind::kGrowing), what);
    case Format::kUsd:
      return MakeUsdSink(File(path), what);
    case Format::kNpz:
      return MakeNpzSink(File(path), what);
    default:
      break;
  }
  const Writer write = format == Format::kLastPly || format == Format::kEveryPly ? WritePly : WritePng;
  if (const auto numbered = NumberedPath::Parse(path))
    return std::make_unique<EveryFrameSink>(*numbered, write);
  return std::make_unique<LastFrameSink>(path, write);
}

}  // namespace orrery::cli
