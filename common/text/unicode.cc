#include "common/text/unicode.h"

#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/utf8.h>

#include <cstdint>
#include <new>
#include <span>
#include <vector>

namespace orrery {
namespace {

// ICU counts in 32 bits, so it is shown only as much of a text as it needs.
int32_t LengthUpTo(std::string_view text, size_t most) {
  return static_cast<int32_t>(text.substr(0, most).size());
}

// Of ICU's guesses only the forms of Unicode count, since the others rest on the frequencies of letters.
std::string DetectEncoding(std::string_view bytes) {
  constexpr size_t kSampleBytes = 256;
  constexpr int32_t kNoEvidence = 10;  // ICU has this much confidence that any bytes are UTF-16.
  UErrorCode error = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&error));
  ucsdet_setText(detector.getAlias(), bytes.data(), LengthUpTo(bytes, kSampleBytes), &error);
  int32_t count = 0;
  const UCharsetMatch** const best_first = ucsdet_detectAll(detector.getAlias(), &count, &error);
  for (const UCharsetMatch* match : std::span(best_first, count)) {
    const std::string_view name = ucsdet_getName(match, &error);
    if (name.starts_with("UTF-") && ucsdet_getConfidence(match, &error) > kNoEvidence)
      return std::string(name);
  }
  return "UTF-8";
}

}  // namespace

Character FirstCharacter(std::string_view text) {
  const auto* const bytes = reinterpret_cast<const uint8_t*>(text.data());
  const int32_t length = LengthUpTo(text, U8_MAX_LENGTH);
  int32_t end = 0;
  UChar32 code = 0;
  U8_NEXT(bytes, end, length, code);
  if (code < 0) return {.code = bytes[0]};
  return {.code = static_cast<char32_t>(code), .bytes = static_cast<size_t>(end), .is_valid = true};
}

std::string_view WholeCharacters(std::string_view text, size_t most_bytes) {
  if (text.size() <= most_bytes) return text;
  auto end = static_cast<int32_t>(most_bytes);
  U8_SET_CP_START(reinterpret_cast<const uint8_t*>(text.data()), 0, end);
  return text.substr(0, end);
}

bool HasWideByteOrderMark(std::string_view bytes) {
  UErrorCode error = U_ZERO_ERROR;
  const char* const found = ucnv_detectUnicodeSignature(bytes.data(), LengthUpTo(bytes, 4), nullptr, &error);
  const std::string_view name = found == nullptr ? "" : found;
  return name.starts_with("UTF-16") || name.starts_with("UTF-32");
}

DecodedText DecodeText(std::string_view bytes, const std::function<void(size_t)>& after_piece) {
  DecodedText decoded{.encoding = DetectEncoding(bytes)};
  UErrorCode error = U_ZERO_ERROR;
  const icu::LocalUConverterPointer reader(ucnv_open(decoded.encoding.c_str(), &error));
  const icu::LocalUConverterPointer writer(ucnv_open("UTF-8", &error));
  ucnv_setToUCallBack(reader.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &error);
  if (U_FAILURE(error)) throw std::bad_alloc();  // These converters need no data files.

  constexpr size_t kPieceUnits = 4096;
  std::vector<UChar> units(kPieceUnits);
  std::vector<char> utf8(U8_MAX_LENGTH * kPieceUnits);
  decoded.text.reserve(bytes.size());
  const char* next_byte = bytes.data();
  do {
    const char* const first_byte = next_byte;
    UChar* units_end = units.data();
    error = U_ZERO_ERROR;
    ucnv_toUnicode(reader.getAlias(), &units_end, units.data() + units.size(), &next_byte,
                   bytes.data() + bytes.size(), /*offsets=*/nullptr, /*flush=*/1, &error);
    const UChar* next_unit = units.data();
    char* utf8_end = utf8.data();
    UErrorCode cannot_fail = U_ZERO_ERROR;
    ucnv_fromUnicode(writer.getAlias(), &utf8_end, utf8.data() + utf8.size(), &next_unit, units_end,
                     /*offsets=*/nullptr, /*flush=*/0, &cannot_fail);
    decoded.text.append(utf8.data(), utf8_end);
    if (after_piece) after_piece(next_byte - first_byte);
  } while (error == U_BUFFER_OVERFLOW_ERROR);
  decoded.is_valid = U_SUCCESS(error);

  constexpr std::string_view kMark = "\ufeff";
  size_t start = 0;
  while (std::string_view(decoded.text).substr(start).starts_with(kMark)) start += kMark.size();
  decoded.text.erase(0, start);
  return decoded;
}

}  // namespace orrery
