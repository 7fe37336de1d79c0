// A NumPy archive, with each array's frames in one piece.
// https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html
#include <minizip/zip.h>

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/output/exports/exports.h"
#include "client/cli/output/exports/geometry.h"
#include "client/cli/output/exports/spool.h"

namespace orrery::cli {
namespace {

// A key is the name of a file in the archive, so it gets no letter that could make it a path.
std::string KeyOf(const std::string& name) {
  std::string key;
  for (const char letter : name)
    key += std::string_view("/\\:.%").find(letter) == std::string::npos ? std::string(1, letter)
                                                                        : absl::StrFormat("%%%02X", letter);
  return key;
}

const char* TypeOf(v1::ElementType type) {
  return type == v1::ELEMENT_TYPE_FLOAT32 ? "<f4" : type == v1::ELEMENT_TYPE_FLOAT64 ? "<f8" : "<u4";
}

std::string Header(const char* type, const std::vector<int64_t>& shape) {
  std::string text = absl::StrFormat("{'descr': '%s', 'fortran_order': False, 'shape': (%s,), }", type,
                                     absl::StrJoin(shape, ", "));
  text.append(63 - (10 + text.size()) % 64, ' ') += '\n';
  std::string header("\x93NUMPY\1\0", 8);
  AppendBytes(static_cast<uint16_t>(text.size()), header);
  return header + text;
}

class NpzSink final : public Sink {
 public:
  NpzSink(File file, Export what) : file_(std::move(file)), what_(std::move(what)), spool_(file_.path()) {}

  absl::Status Add(const Shot& shot) override {
    AddNumber("step", "<i8", shot.frame.step());
    AddNumber("time", "<f8", shot.frame.time());
    Append("hash", "|S16", {}, (shot.frame.hash() + std::string(16, 0)).substr(0, 16));
    for (const v1::GroupLayout& group : shot.layout.groups()) {
      const auto own = shot.frame.groups().find(group.name());
      if (own == shot.frame.groups().end()) continue;
      for (const v1::ArrayLayout& layout : group.arrays()) {
        if (!what_.Wants(group, layout) || !Find(shot.frame, group, layout.name())) continue;
        const v1::Array& array = own->second.arrays().at(layout.name());
        Append(KeyOf(group.name()) + "." + KeyOf(layout.name()), TypeOf(array.type()),
               {array.shape().begin(), array.shape().end()}, array.data(), layout.rows_vary());
      }
      for (const auto& [name, value] : own->second.diagnostics())
        AddNumber(absl::StrCat("diagnostics.", KeyOf(group.name()), ".", KeyOf(name)), "<f8", value);
    }
    if (what_.surface) {
      for (const auto& [group, mesh] : shot.surfaces())
        AddSurface(KeyOf(shot.layout.groups(group).name()), mesh);
    }
    return spool_.status();
  }

  absl::Status Finish(const Shot& /*last*/) override {
    if (!spool_.status().ok()) return spool_.status();
    absl::Status status = file_.Open();
    if (!status.ok()) return status;
    zip_ = zipOpen64(file_.written_path().c_str(), APPEND_STATUS_CREATE);
    if (zip_ == nullptr) return CannotWrite(file_.path(), errno);
    for (const auto& [key, series] : series_) {
      std::vector<int64_t> shape = series.shape;
      series.rows_vary ? void(shape[0] = series.rows) : void(shape.insert(shape.begin(), series.frames));
      if (status.ok()) status = Store(key, Header(series.type, shape), series.run);
      if (status.ok() && series.rows_vary)
        status = Store(key + ".rows", Header("<i8", {series.frames}), series.run_of_rows);
    }
    status.Update(Check(zipClose(zip_, nullptr)));
    return status.ok() ? file_.Close() : status;
  }

 private:
  struct Series {
    const char* type;
    std::vector<int64_t> shape;  // in its first frame
    size_t run, run_of_rows;
    bool rows_vary;
    int64_t frames = 0, rows = 0;
  };

  void Append(const std::string& key, const char* type, const std::vector<int64_t>& shape,
              std::string_view bytes, bool rows_vary = false) {
    if (!series_.contains(key))
      series_[key] = {type, shape, spool_.AddRun(), spool_.AddRun(), rows_vary && !shape.empty()};
    Series& series = series_[key];
    spool_.Append(series.run, bytes);
    ++series.frames;
    if (shape.empty() || series.shape.empty()) return;
    series.rows_vary |= shape[0] != series.shape[0];
    series.rows += shape[0];
    spool_.Append(series.run_of_rows, {reinterpret_cast<const char*>(shape.data()), sizeof(int64_t)});
  }

  template <typename T>
  void AddNumber(const std::string& key, const char* type, T value) {
    Append(key, type, {}, {reinterpret_cast<const char*>(&value), sizeof(value)});
  }

  void AddSurface(const std::string& group, const surface::Mesh& mesh) {
    std::string points;
    for (const Vec& point : mesh.points) AppendFloats(point, points);
    Append(group + ".surface_points", "<f4", {std::ssize(mesh.points), 3}, points, true);
    Append(group + ".surface_triangles", "<u4", {std::ssize(mesh.triangles), 3},
           {reinterpret_cast<const char*>(mesh.triangles.data()),
            sizeof(mesh.triangles[0]) * mesh.triangles.size()},
           true);
  }

  absl::Status Check(int result) const {
    return result == ZIP_OK ? absl::OkStatus() : CannotWrite(file_.path(), errno);
  }

  absl::Status Store(const std::string& key, const std::string& header, size_t run) {
    constexpr uLong kNameIsUtf8 = 1U << 11U;
    const zip_fileinfo info{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    const auto put = [this](std::string_view bytes) {
      return Check(zipWriteInFileInZip(zip_, bytes.data(), bytes.size()));
    };
    absl::Status status = Check(zipOpenNewFileInZip4_64(
        zip_, (key + ".npy").c_str(), &info, nullptr, 0, nullptr, 0, nullptr,
        /*method=*/0, /*level=*/0, /*raw=*/0, 0, 0, 0, nullptr, 0, 0, kNameIsUtf8, /*zip64=*/1));
    if (status.ok()) status = put(header);
    if (status.ok()) status = spool_.Read(run, put);
    return status.ok() ? Check(zipCloseFileInZip(zip_)) : status;
  }

  File file_;
  const Export what_;
  Spool spool_;
  std::map<std::string, Series> series_;
  zipFile zip_ = nullptr;
};

}  // namespace

std::unique_ptr<Sink> MakeNpzSink(File file, const Export& what) {
  return std::make_unique<NpzSink>(std::move(file), what);
}

}  // namespace orrery::cli
