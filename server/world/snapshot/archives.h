// The archives that write a state into a snapshot, and read it back. docs/snapshots.md has the format.
#pragma once

#include "common/snapshot/snapshot_file.h"
#include "server/physics/solver/archive.h"

namespace orrery {

// Unwinds a save or a load whose bytes have failed.
struct SnapshotFailure : std::exception {
  static void Check(const absl::Status& status) {
    if (!status.ok()) throw SnapshotFailure(status);
  }

  explicit SnapshotFailure(absl::Status status) : status(std::move(status)) {}

  absl::Status status;
};

class Saver final : public Archive {
 public:
  Saver(snapshot::Writer& writer, Executor& executor)
      : Archive(/*is_loading=*/false, executor), writer_(writer) {}

 private:
  void Open(const std::string& block, const ArrayFormat& format, size_t rows) override;
  void Continue(std::span<std::byte> rows) override;

  snapshot::Writer& writer_;
};

// Blocks that nobody asks for are passed over.
class Restorer final : public Archive {
 public:
  // The reader must have given its header and its scene.
  Restorer(snapshot::Reader& reader, Executor& executor);

 private:
  void Open(const std::string& block, const ArrayFormat& format, size_t rows) override;
  void Continue(std::span<std::byte> rows) override;
  std::optional<size_t> RowsIn(const std::string& block, const ArrayFormat& format) override;

  template <typename T>
  void Take(T& value);
  void Convert(std::span<std::byte> rows);

  snapshot::Reader& reader_;
  ArrayFormat stored_, wanted_;  // Of the open block.
  bool converts_ = false;
};

}  // namespace orrery
