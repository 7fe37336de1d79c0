#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/scene_file/node.h"
#include "common/text/quote.h"

namespace orrery::scene_file {
namespace {

using Kind = Node::Kind;
constexpr size_t kNone = std::string::npos;

// Where the comment that starts at `at` ends; `at` itself if none starts there.
size_t CommentEnd(const std::string& text, size_t at) {
  if (text[at] == '#' || text.compare(at, 2, "//") == 0) return std::min(text.find('\n', at), text.size());
  if (text.compare(at, 2, "/*") != 0) return at;
  const size_t end = text.find("*/", at + 2);
  if (end != kNone) return end + 2;
  const auto line = std::ranges::count(std::string_view(text).substr(0, at), '\n') + 1;
  throw Mistake(static_cast<int>(line), "", "this comment is never closed with */");
}

// Strict JSON with everything else where it was: comments and trailing commas become spaces.
std::string Strict(std::string text, Pacer& pacer) {
  size_t comma = kNone;  // the last thing seen, if it is a comma after a value
  char last = '[';
  for (size_t i = 0; i < text.size(); ++i) {
    pacer.Spend(10);
    if (const size_t end = CommentEnd(text, i); end > i) {
      std::replace_if(
          &text[i], &text[end], [](char c) { return c != '\n'; }, ' ');
      i = end - 1;
    }
    const char c = text[i];
    if (absl::ascii_isspace(c)) continue;
    if ((c == ']' || c == '}') && comma != kNone) text[comma] = ' ';
    comma = c == ',' && last != '[' && last != '{' && last != ',' ? i : kNone;
    last = c;
    if (c != '"') continue;
    for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
  }
  return text;
}

// How far the parser has read. It looks one character beyond a number, so spaces do not count.
struct Place {
  int line = 1;
  int token_line = 1;
  Pacer pacer;
};

struct CountingIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  reference operator*() const { return *at; }
  CountingIterator& operator++() {
    place->pacer.Spend(10);
    if (!absl::ascii_isspace(*at)) place->token_line = place->line;
    place->line += *at++ == '\n' ? 1 : 0;
    return *this;
  }
  bool operator==(const CountingIterator&) const = default;

  const char* at;
  Place* place;
};

class JsonReader final : public nlohmann::json_sax<nlohmann::json> {
 public:
  JsonReader(std::string text, const Pacer& pacer)
      : text_(std::move(text)), place_{.pacer = pacer}, tree_(pacer) {}

  Node Read() {
    nlohmann::json::sax_parse(CountingIterator{text_.data(), &place_},
                              CountingIterator{text_.data() + text_.size(), &place_}, this);
    return tree_.Finish();
  }

  bool null() override { return Add(Kind::kNull, ""); }
  bool boolean(bool value) override { return Add(Kind::kBool, value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return Add(Kind::kNumber, std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return Add(Kind::kNumber, std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return Add(Kind::kNumber, text); }
  bool string(std::string& value) override { return Add(Kind::kString, std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Open(Kind::kMap); }
  bool start_array(size_t /*size*/) override { return Open(Kind::kList); }
  bool end_object() override { return end_array(); }

  bool end_array() override {
    tree_.Close();
    return true;
  }

  bool key(std::string& name) override {
    tree_.Key(std::move(name), place_.token_line);
    return true;
  }

  bool parse_error(size_t read, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    tree_.Refuse(place_.token_line, Explain(read, error));
  }

 private:
  bool Add(Kind kind, std::string text) {
    tree_.Add({.kind = kind, .line = place_.token_line, .text = std::move(text)});
    return true;
  }

  bool Open(Kind kind) {
    tree_.Open(kind, place_.token_line);
    return true;
  }

  // The word or number in which the parser stopped.
  std::string WordAt(size_t at) const {
    constexpr const char* kBreaks = " \t\n,:[]{}";
    const size_t begin = at == 0 ? 0 : text_.find_last_of(kBreaks, at - 1) + 1;
    return text_.substr(begin, std::max(text_.find_first_of(kBreaks, at), begin + 1) - begin);
  }

  std::string Explain(size_t read, const nlohmann::json::exception& error) const {
    constexpr int kNumberOverflow = 406;
    if (error.id == kNumberOverflow) return "must be a finite number, and this one is too large";
    if (read > text_.size()) return "the file ends too early: a closing }, ] or \" is missing";
    const std::string word = WordAt(read - 1);
    const std::string bare = absl::AsciiStrToLower(word.substr(word.starts_with('-') ? 1 : 0));
    if (bare == "nan" || bare == "inf" || bare == "infinity")
      return absl::StrCat("must be a finite number, not ", word);

    const std::string what = error.what();
    const auto says = [&](const char* part) { return absl::StrContains(what, part); };
    std::string hint =
        "a value must be a number, true, false, null, a list, an object, or text in double quotes";
    if (says("invalid string")) {
      hint = "text must end with \" on the line where it starts, and a backslash in it is written \\\\";
    } else if (says("invalid number") || word.starts_with('.') || word.starts_with('+')) {
      hint = "write a number as 2, -0.5 or 1e-6";
    } else if (says("expected end of input")) {
      hint = "there is more after the scene's closing }";
    } else if (says("object key")) {
      hint = "a field's name must be in straight double quotes";
    } else if (says("expected ':'")) {
      hint = "a colon must follow a field's name";
    } else if (says("expected '}'") || says("expected ']'")) {
      hint = absl::StrCat("a comma or a closing ", says("expected '}'") ? "}" : "]", " is missing before it");
    }
    return absl::StrCat("is not valid JSON at ", Quote(word, 32), ": ", hint);
  }

  std::string text_;
  Place place_;
  TreeBuilder tree_;
};

}  // namespace

bool LooksLikeJson(const std::string& text, Pacer pacer) {
  for (size_t i = 0; i < text.size(); i = std::max(CommentEnd(text, i), i + 1)) {
    pacer.Spend(20);
    if (!absl::ascii_isspace(text[i]) && CommentEnd(text, i) == i) return text[i] == '{';
  }
  return false;
}

Node ParseJson(const std::string& text, Pacer pacer) {
  std::string strict = Strict(text, pacer);
  if (std::ranges::all_of(strict, absl::ascii_isspace)) return {};
  return JsonReader(std::move(strict), pacer).Read();
}

}  // namespace orrery::scene_file
