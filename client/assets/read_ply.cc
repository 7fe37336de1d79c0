// PLY, by CGAL's reader. Assimp's makes up the values that a file lacks, so it cannot tell one that is cut
// short. CGAL's read_PLY knows only some types of coordinates and indices, so this uses the class beneath it.
#include <CGAL/IO/PLY/PLY_reader.h>
#include <assimp/fast_atof.h>

#include <sstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/assets/mesh_file.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

namespace ply = CGAL::IO::internal;

// Text has no fixed widths, and exporters go beyond the declared types, as with a uchar count of 300 corners.
void WidenProperty(std::vector<std::string>& words) {
  if (words.size() == 5 && words[1] == "list") {
    words[2] = "uint";
    words[3] = "double";
  } else if (words.size() == 3 && words[1] != "double" && words[1] != "float64") {
    words[1] = "float";
  }
}

// CGAL wants the format on the second line and no blank lines, and it passes over a property that it does not
// understand. So it gets the declarations alone, and the properties are counted.
struct PlyHeader {
  explicit PlyHeader(const std::string& text) {
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
      if (words.empty() || words[0] == "comment" || words[0] == "obj_info") continue;
      const bool is_property = words[0] == "property" && !elements.empty();
      if (is_property) ++properties;
      if (is_property && IsText()) WidenProperty(words);
      if (words[0] == "format") {
        format = absl::StrJoin(words, " ") + "\n";
      } else if (words[0] == "element" || is_property) {
        elements += absl::StrJoin(words, " ") + "\n";
      } else if (!elements.empty()) {  // Above the elements, old exporters write comments with no keyword.
        throw Failure("its header has a line that is not PLY: " + Quote(std::string(line)));
      }
    }
  }

  bool IsText() const { return format.starts_with("format ascii "); }

  std::string format, elements;
  size_t properties = 0;
};

// Appends the value or the list that a property has just read, if its type is one of these.
template <typename... Types>
void AppendValuesOf(const ply::PLY_read_number& property, std::vector<double>& values) {
  const auto append = [&]<typename Type>(Type) {
    if (const auto* number = dynamic_cast<const ply::PLY_read_typed_number<Type>*>(&property))
      values.push_back(number->buffer());
    else if (const auto* list = dynamic_cast<const ply::PLY_read_typed_list<Type>*>(&property))
      values.insert(values.end(), list->buffer().begin(), list->buffer().end());
    return !values.empty();
  };
  (append(Types()) || ...);
}

// Assimp's parser of numbers throws this, since its own exception is not exported from its library.
struct BadNumber : std::exception {
  explicit BadNumber(const auto&... /*message*/) {}
};

// Text is rounded as Assimp rounds that of STL and COLLADA, since a run's hashes depend on the last bit.
// Unlike CGAL, this also takes the "nan" that scanners write for a missing normal.
template <typename Real>
bool ReadReal(const ply::PLY_read_number& property, std::istream& in, std::vector<double>& values) {
  if (dynamic_cast<const ply::PLY_read_typed_number<Real>*>(&property) == nullptr) return false;
  std::string word;
  in >> word;
  if (double ignored = 0; !absl::SimpleAtod(word, &ignored)) throw Failure(Quote(word) + " is not a number");
  Real value = 0;
  Assimp::fast_atoreal_move<Real, BadNumber>(word.c_str(), value);
  values.push_back(value);
  return true;
}

// Exporters write indices such as "2.0", and "nan" for a missing texture coordinate.
bool ReadList(const ply::PLY_read_number& property, std::istream& in, std::vector<double>& values) {
  if (dynamic_cast<const ply::PLY_read_typed_list<double>*>(&property) == nullptr) return false;
  size_t count = 0;
  in >> count;
  for (std::string word; values.size() < count && in >> word;) {
    if (!absl::SimpleAtod(word, &values.emplace_back())) throw Failure(Quote(word) + " is not a number");
  }
  return true;
}

class PlyValues {
 public:
  PlyValues(std::istream& in, bool is_text) : in_(in), is_text_(is_text) {}

  // Reads all the items of an element, and keeps those of vertices and faces.
  void Read(ply::PLY_element& element) {
    const size_t count = element.number_of_properties() == 0 ? 0 : element.number_of_items();
    for (size_t i = 0; i < count; ++i) {
      const auto place = [&] { return absl::StrCat(Printable(element.name()), " ", i); };
      try {
        ReadItem(element);
      } catch (const Failure& failure) {
        throw Failure(absl::StrCat(place(), ": ", failure.cause));
      } catch (const std::exception&) {
        if (in_.eof()) throw Failure(absl::StrCat("is cut short: it ends at ", place(), " of ", count));
        throw Failure(place() + " has a value that does not suit its type in the header");
      }
    }
  }

  Mesh Finish() {
    const int vertices = mesh_.vertices_size() / 3;
    const auto is_vertex = [&](double corner) {
      return corner >= 0 && corner < vertices && corner == std::floor(corner);
    };
    for (size_t i = 0; i < faces_.size(); ++i) {
      if (!std::ranges::all_of(faces_[i], is_vertex))
        throw Failure(absl::StrCat("face ", i, " names a vertex that is not there; the file has ", vertices));
      AddPolygon(std::vector<int64_t>(faces_[i].begin(), faces_[i].end()), mesh_);
    }
    return std::move(mesh_);
  }

 private:
  void ReadItem(ply::PLY_element& element) {
    const bool is_vertex = element.name() == "vertex", is_face = element.name() == "face";
    std::array<float, 3> position{};
    for (size_t i = 0; i < element.number_of_properties(); ++i) {
      const ply::PLY_read_number& property = *element.property(i);
      const std::string& name = property.name();
      const bool is_coordinate = is_vertex && (name == "x" || name == "y" || name == "z");
      const bool is_corners = is_face && (name == "vertex_indices" || name == "vertex_index");
      values_.clear();
      if (!is_text_ || !(ReadReal<float>(property, in_, values_) ||
                         ReadReal<double>(property, in_, values_) || ReadList(property, in_, values_))) {
        property.get(in_);
        if (is_coordinate || is_corners)
          AppendValuesOf<float, int32_t, uint32_t, double, int16_t, uint16_t, int8_t, uint8_t>(property,
                                                                                               values_);
      }
      if (is_coordinate) position[name[0] - 'x'] = static_cast<float>(values_.at(0));
      if (is_corners) faces_.push_back(values_);
    }
    if (is_vertex) mesh_.mutable_vertices()->Add(position.begin(), position.end());
  }

  std::istream& in_;
  const bool is_text_;
  std::vector<double> values_;
  std::vector<std::vector<double>> faces_;
  Mesh mesh_;
};

}  // namespace

Mesh ReadPly(const std::string& given) {
  const bool is_binary = given.find("format binary") < given.find("end_header");
  const std::string bytes = is_binary ? given : AsText(given);
  if (!bytes.starts_with("ply")) throw Failure("is not PLY: it would start with \"ply\"");
  const size_t end = bytes.find("\nend_header"), data = bytes.find('\n', std::min(end, bytes.size()) + 1);
  if (data == std::string::npos) throw Failure("is cut short: its header has no end");
  const PlyHeader header(bytes.substr(0, end));

  std::istringstream in(
      absl::StrCat("ply\n", header.format, header.elements, "end_header", bytes.substr(data)));
  ply::PLY_reader reader(/*verbose=*/false);
  if (!reader.init(in)) throw Failure("its header has an unknown format, or a line that is incomplete");
  size_t understood = 0;
  bool has_faces = false;
  for (size_t i = 0; i < reader.number_of_elements(); ++i) {
    const ply::PLY_element& element = reader.element(i);
    understood += element.number_of_properties();
    has_faces = has_faces || (element.name() == "face" && element.number_of_items() > 0);
  }
  if (!has_faces) throw Failure("has no faces; a cloud of points needs meshing first");
  if (understood != header.properties) throw Failure("its header has a property of an unknown type");

  PlyValues values(in, header.IsText());
  in.exceptions(std::ios::failbit | std::ios::badbit);
  for (size_t i = 0; i < reader.number_of_elements(); ++i) values.Read(reader.element(i));
  in.exceptions(std::ios::goodbit);
  if (std::string word; header.IsText() && in >> word)
    throw Failure("has more values than its header says, from " + Quote(word) + " on");
  return values.Finish();
}

}  // namespace orrery::assets
