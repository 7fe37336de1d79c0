// What the converters of all solvers share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/physics/particles/emitters_and_sinks.h"
#include "server/world/snapshot/archives.h"

namespace orrery::format1 {

// Reads the old blocks in turn, and writes the new arrays.
struct Conversion {
  template <typename T>
  std::vector<T> ReadList(const char* name) const {
    const absl::StatusOr<size_t> bytes = in.SizeOf(name);
    SnapshotFailure::Check(bytes.status());
    std::vector<T> records;
    Resize(records, *bytes / sizeof(T));
    SnapshotFailure::Check(in.Read(name, std::as_writable_bytes(std::span(records))));
    return records;
  }

  template <typename T>
  std::vector<T> ReadList(const char* name, size_t count) const {
    std::vector<T> records = ReadList<T>(name);
    Require(records.size() == count, name);
    return records;
  }

  template <typename T>
  T Read(const char* name) const {
    return ReadList<T>(name, 1)[0];
  }

  void Skip(std::initializer_list<const char*> names) const {
    for (const char* name : names) ReadList<std::byte>(name);
  }

  static void Require(bool holds, const char* name) {
    if (!holds)
      throw ImpossibleState("its block \"" + std::string(name) + "\" holds what no run of its scene can");
  }

  template <typename T>
  void Write(std::string_view name, const Units& units, T value) const {
    out.Value(name, units, value);
  }

  // Writes value_of(row) for each row.
  template <typename ValueOf>
  void WriteRows(std::string_view name, const Units& units, size_t rows, const ValueOf& value_of) const {
    out.Rows(name, units, rows, value_of, [](size_t /*row*/, const auto& /*value*/) {});
  }

  // Writes value_of(record) for each record. It may be a pointer to a member.
  template <typename Records, typename ValueOf>
  void WriteEach(std::string_view name, const Units& units, const Records& records,
                 const ValueOf& value_of) const {
    WriteRows(name, units, std::size(records),
              [&](size_t row) { return std::invoke(value_of, records[row]); });
  }

  snapshot::Reader& in;
  Archive& out;
};

// A particle's id and its place in the old arrays. A list of them is sorted into the order of the new rows.
using ParticlePlace = std::pair<uint32_t, uint32_t>;

// Converts the emitters and sinks of the group that the output is in.
void ConvertEmittersAndSinks(const Conversion& c, const EmittersAndSinksDef& def);

}  // namespace orrery::format1
