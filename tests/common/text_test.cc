#include <gtest/gtest.h>

#include "common/text/byte_size.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"
#include "common/text/token_file.h"
#include "common/text/unicode.h"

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

TEST(Quote, EscapesEachByteThatIsNotUtf8) {
  EXPECT_EQ(Printable("\xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82"),
            R"(\xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82)");
  EXPECT_EQ(Printable("😀\u202e"), R"(😀\u202e)");
}

TEST(Unicode, TextIsCutBetweenCharacters) {
  EXPECT_EQ(WholeCharacters("a😀b", 4), "a");
  EXPECT_EQ(WholeCharacters("a😀b", 5), "a😀");
  EXPECT_EQ(Shortened("éé", 3), "é...");
}

template <typename Unit>
std::string BytesOf(std::basic_string<Unit> units, bool is_big_endian) {
  std::string bytes;
  for (const Unit unit : units) {
    for (size_t i = 0; i < sizeof(Unit); ++i)
      bytes += static_cast<char>(unit >> 8 * (is_big_endian ? sizeof(Unit) - 1 - i : i));
  }
  return bytes;
}

// The long text has characters that straddle the decoder's pieces.
TEST(Unicode, EveryFormDecodesWithOrWithoutAMark) {
  for (const int repeats : {1, 10'000}) {
    std::string utf8 = "# ";
    std::u16string utf16 = u"# ";
    std::u32string utf32 = U"# ";
    for (int i = 0; i < repeats; ++i) {
      utf8 += "中😀é\n";
      utf16 += u"中😀é\n";
      utf32 += U"中😀é\n";
    }
    for (const bool big : {false, true}) {
      for (const std::string& bytes :
           {utf8, "\ufeff" + utf8, BytesOf(utf16, big), BytesOf(u"\ufeff" + utf16, big), BytesOf(utf32, big),
            BytesOf(U"\ufeff" + utf32, big)}) {
        const DecodedText decoded = DecodeText(bytes);
        EXPECT_TRUE(decoded.is_valid && decoded.text == utf8) << decoded.encoding;
      }
    }
  }
}

TEST(Unicode, DecodingStopsAtTheFirstInvalidByte) {
  const std::string start(10'000, 'a');
  for (const char* rest : {"\xe9 and more", "\xe2\x82"}) {
    const DecodedText decoded = DecodeText(start + rest);
    EXPECT_FALSE(decoded.is_valid);
    EXPECT_EQ(decoded.text, start);
  }
  EXPECT_EQ(DecodeText("\xe9t\xe9").encoding, "UTF-8");
  EXPECT_TRUE(DecodeText("").is_valid);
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
