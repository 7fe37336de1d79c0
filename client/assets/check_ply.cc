// Assimp makes up whatever values a PLY file lacks, so they are counted against its header first.
#include <algorithm>
#include <sstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/assets/mesh_file.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

using Words = std::vector<std::string>;

struct Element {
  // In bytes. A list has a length before its values.
  struct Property {
    size_t length_size, value_size;
  };

  std::string name;
  uint32_t count = 0;
  std::vector<Property> properties;
};

struct Header {
  std::string format, text;  // the lines of its elements, without comments
  std::vector<Element> elements;
};

Words WordsOf(absl::string_view line) {
  return absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
}

size_t SizeOf(const std::string& type) {
  static const std::map<std::string, size_t> kSizes = {
      {"char", 1},  {"uchar", 1},   {"int8", 1},   {"uint8", 1},  {"short", 2}, {"ushort", 2},
      {"int16", 2}, {"uint16", 2},  {"int", 4},    {"uint", 4},   {"int32", 4}, {"uint32", 4},
      {"float", 4}, {"float32", 4}, {"double", 8}, {"float64", 8}};
  if (!kSizes.contains(type)) throw Failure("its header has the unknown type " + Quote(type));
  return kSizes.at(type);
}

Header ReadHeader(const std::string& text) {
  Header header;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    Words words = WordsOf(line);
    if (words.empty() || words[0] == "ply" || words[0] == "comment" || words[0] == "obj_info") continue;
    const bool is_property = words[0] == "property" && !header.elements.empty();
    if (uint32_t count = 0;
        words[0] == "element" && words.size() == 3 && absl::SimpleAtoi(words[2], &count)) {
      header.elements.push_back({words[1], count});
      // Assimp reads past the values of edges, but not of a kind that it does not know.
      if (words[1] != "vertex" && words[1] != "face") words[1] = "edge";
    } else if (is_property && words.size() == 3) {
      header.elements.back().properties.push_back({0, SizeOf(words[1])});
    } else if (is_property && words.size() == 5 && words[1] == "list") {
      header.elements.back().properties.push_back({SizeOf(words[2]), SizeOf(words[3])});
    } else if (words[0] == "format" && words.size() == 3) {
      header.format = words[1];
      continue;
    } else {
      throw Failure("its header has a line that is not PLY: " + Quote(std::string(line)));
    }
    absl::StrAppend(&header.text, absl::StrJoin(words, " "), "\n");
  }
  if (header.format != "ascii" && header.format != "binary_little_endian" &&
      header.format != "binary_big_endian")
    throw Failure("its header has the unknown format " + Quote(header.format));
  if (std::ranges::none_of(header.elements, [](const Element& e) { return e.name == "face" && e.count > 0; }))
    throw Failure("has no faces; a cloud of points needs meshing first");
  return header;
}

Failure CutShort(const Element& element, uint32_t index) {
  return Failure(
      absl::StrCat("is cut short: it ends at ", Printable(element.name), " ", index, " of ", element.count));
}

// Returns the values with one element on each line, as Assimp needs them.
std::string CheckText(const Header& header, const std::string& data) {
  std::istringstream words(data);
  std::string lines, word;
  for (const Element& element : header.elements) {
    for (uint32_t i = 0; i < element.count && !element.properties.empty(); ++i) {
      const auto next = [&] {
        double value = 0;
        if (!(words >> word)) throw CutShort(element, i);
        if (!absl::SimpleAtod(word, &value))
          throw Failure(absl::StrCat(Printable(element.name), " ", i, ": ", Quote(word), " is not a number"));
        absl::StrAppend(&lines, word, " ");
        return value;
      };
      for (const Element::Property& property : element.properties) {
        for (double left = property.length_size > 0 ? next() : 1; left > 0; --left) {
          if (next() < 0 && property.length_size > 0 && element.name == "face" &&
              element.properties.size() == 1)
            throw Failure(absl::StrCat("face ", i, " names a vertex that is not there: ", word));
        }
      }
      lines.back() = '\n';
    }
  }
  if (words >> word) throw Failure("has more values than its header says, from " + Quote(word) + " on");
  return lines;
}

void CheckBinary(const Header& header, const std::string& data) {
  size_t place = 0;
  for (const Element& element : header.elements) {
    for (uint32_t i = 0; i < element.count && !element.properties.empty(); ++i) {
      for (const auto& [length_size, value_size] : element.properties) {
        if (length_size > data.size() - place) throw CutShort(element, i);
        size_t length = length_size > 0 ? 0 : 1;
        for (size_t k = 0; k < length_size; ++k) {
          const size_t byte = header.format == "binary_big_endian" ? k : length_size - 1 - k;
          length = length << 8U | static_cast<uint8_t>(data[place + byte]);
        }
        place += length_size;
        if (length > (data.size() - place) / value_size) throw CutShort(element, i);
        place += length * value_size;
      }
    }
  }
}

}  // namespace

std::string CheckedPly(const std::string& given) {
  const bool is_binary = given.find("format binary") < given.find("end_header");
  const std::string bytes = is_binary ? given : AsText(given);
  if (!bytes.starts_with("ply")) throw Failure("is not PLY: it would start with \"ply\"");
  const size_t end = bytes.find("\nend_header"), data = bytes.find('\n', std::min(end, bytes.size()) + 1);
  if (data == std::string::npos) throw Failure("is cut short: its header has no end");
  const Header header = ReadHeader(bytes.substr(0, end));
  const std::string values = bytes.substr(data + 1);
  const std::string start = absl::StrCat("ply\nformat ", header.format, " 1.0\n");
  if (header.format == "ascii")
    return absl::StrCat(start, header.text, "end_header\n", CheckText(header, values));
  CheckBinary(header, values);
  // Assimp would skip a first byte that looks like the end of a line, so another goes before it.
  return absl::StrCat(start, "element edge 1\nproperty uchar red\n", header.text, "end_header\nx", values);
}

}  // namespace orrery::assets
