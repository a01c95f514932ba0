// Reads and writes OCCA's relaxed JSON, whose numbers are C literals.

#include <cstdio>
#include <cstring>
#include <occa/types/json.hpp>
#include <occa/utils/exception.hpp>
#include <occa/utils/io.hpp>

#include "support.hpp"

namespace occa {
namespace {

const char blanks[] = " \t\r\n\v\f";
const int maxDepth = 256;

class reader {
 public:
  explicit reader(const char *text) : start(text), rest(text) {}

  /// Reads the first value, and leaves whatever follows it.
  json document() {
    const bool startsWithComment = rest[std::strspn(rest, blanks)] == '/';
    if (peek() == '\0' && startsWithComment) {
      return json();
    }
    return startsWithKey() ? members('\0', 0) : value(0);
  }

  const char *position() const { return rest; }

 private:
  const char *start;
  const char *rest;

  json value(int depth) {
    if (depth > maxDepth) {
      expected("at most " + std::to_string(maxDepth) + " levels of nesting");
    }
    if (take('{')) {
      return members('}', depth);
    }
    if (take('[')) {
      return elements(depth);
    }
    if (atQuote()) {
      return quoted();
    }
    if (std::strncmp(rest, "null", 4) == 0) {
      rest += 4;
      return json(json::null_);
    }
    const primitive number = primitive::load(rest);
    if (number.isNaN()) {
      expected("a value");
    }
    return number;
  }

  json members(char close, int depth) {
    json object(json::object_);
    while (!take(close)) {
      const std::string name = key();
      if (name.empty()) {
        expected("a key");
      }
      if (!take(':')) {
        expected("`:`");
      }
      object.object()[name] = value(depth + 1);
      endItem(close);
    }
    return object;
  }

  json elements(int depth) {
    json array(json::array_);
    while (!take(']')) {
      array.array().push_back(value(depth + 1));
      endItem(']');
    }
    return array;
  }

  void endItem(char close) {
    if (!take(',') && peek() != close) {
      expected(close ? std::string("`,` or `") + close + "`" : "`,`");
    }
  }

  /// A bare key may hold nearly anything, as `OP(a,b)` does.
  std::string key() {
    if (atQuote()) {
      return quoted();
    }
    const char *first = rest;
    rest += std::strcspn(rest, " \t\r\n\v\f:{}");
    return std::string(first, rest);
  }

  bool startsWithKey() const {
    reader ahead = *this;
    return ahead.peek() != '[' && !ahead.key().empty() && ahead.take(':');
  }

  bool atQuote() { return peek() == '"' || peek() == '\''; }

  std::string quoted() {
    const char quote = *rest++;
    std::string text;
    while (*rest != quote) {
      if (*rest == '\0') {
        expected(std::string("a closing ") + quote);
      }
      const char character = *rest++;
      if (character == '\\' && *rest) {
        text += escape();
      } else {
        text += character;
      }
    }
    ++rest;
    return text;
  }

  std::string escape() {
    const char letter = *rest++;
    switch (letter) {
      case '\n': return "";
      case 'b': return "\b";
      case 'f': return "\f";
      case 'n': return "\n";
      case 'r': return "\r";
      case 't': return "\t";
      case 'u':
        // It stays an escape, which means the same in a kernel's source.
        if (std::strspn(rest, "0123456789abcdefABCDEF") < 4) {
          expected("four hexadecimal digits");
        }
        return "\\u";
      default: return std::string(1, letter);
    }
  }

  /// The next character that is neither blank nor in a comment.
  char peek() {
    rest += std::strspn(rest, blanks);
    while (rest[0] == '/' && rest[1] == '/') {
      rest += std::strcspn(rest, "\n");
      rest += std::strspn(rest, blanks);
    }
    return *rest;
  }

  bool take(char wanted) {
    if (peek() != wanted) {
      return false;
    }
    if (wanted != '\0') {
      ++rest;
    }
    return true;
  }

  [[noreturn]] void expected(const std::string &what) const {
    const std::string found = *rest ? "`" + std::string(rest, strnlen(rest, 20)) + "`" : "the end";
    const std::string position = std::to_string(rest - start + 1);
    internal::fail("in JSON, at character " + position + ": expected " + what + ", but found " + found);
  }
};

enum class syntax { relaxed, strict, strictWithLiterals };

struct writer {
  std::string &out;
  syntax style;
  /// One level of indentation. If it is empty, everything goes on one line.
  std::string indent;

  void value(const json &item, const std::string &margin) {
    switch (item.type) {
      case json::null_: out += "null"; break;
      case json::number_: number(item.number()); break;
      case json::string_: quoted(item.string()); break;
      case json::array_: elements(item.array(), margin); break;
      default: members(item.object(), margin);
    }
  }

  void elements(const jsonArray &array, const std::string &margin) {
    out += '[';
    for (const json &element : array) {
      startItem(&element == &array.front(), margin);
      value(element, margin + indent);
    }
    endItems(array.empty(), margin);
    out += ']';
  }

  void members(const jsonObject &object, const std::string &margin) {
    out += '{';
    for (const auto &member : object) {
      startItem(&member == &*object.begin(), margin);
      quoted(member.first);
      out += ": ";
      value(member.second, margin + indent);
    }
    endItems(object.empty(), margin);
    out += '}';
  }

  void startItem(bool isFirst, const std::string &margin) {
    if (indent.empty()) {
      out += isFirst ? "" : ", ";
    } else {
      out += (isFirst ? "\n" : ",\n") + margin + indent;
    }
  }

  void endItems(bool isEmpty, const std::string &margin) {
    if (!isEmpty && !indent.empty()) {
      out += "\n" + margin;
    }
  }

  void quoted(const std::string &text) {
    out += '"';
    for (const char character : text) {
      if (character == '"' || character == '\\') {
        out += {'\\', character};
      } else if (static_cast<unsigned char>(character) < ' ') {
        controlCharacter(character);
      } else {
        out += character;
      }
    }
    out += '"';
  }

  void controlCharacter(char character) {
    if (style != syntax::relaxed) {
      char escape[8];
      std::snprintf(escape, sizeof escape, "\\u%04x", static_cast<unsigned char>(character));
      out += escape;
      return;
    }
    switch (character) {
      case '\b': out += "\\b"; break;
      case '\f': out += "\\f"; break;
      case '\n': out += "\\n"; break;
      case '\r': out += "\\r"; break;
      case '\t': out += "\\t"; break;
      default: out += character;
    }
  }

  void number(const primitive &number) {
    if (style == syntax::relaxed || number.isBool()) {
      out += number.toString();
    } else if (style == syntax::strictWithLiterals) {
      quoted(kernelLiteral(number));
    } else {
      out += plainNumber(number);
    }
  }

  /// C has no literal for an infinity, a NaN or the least integer of a type, so those become expressions.
  static std::string kernelLiteral(const primitive &number) {
    if (number.isFloat() && !std::isfinite(number.to<double>())) {
      const double real = number;
      const std::string suffix = number.type == primitiveType::float_ ? "f" : "";
      const std::string dividend = std::isnan(real) ? "0.0" : real < 0 ? "-1.0" : "1.0";
      return "(" + dividend + suffix + " / 0.0" + suffix + ")";
    }
    if (number.type == primitiveType::int64_ && number.value.int64_ == INT64_MIN) {
      return "(-9223372036854775807L - 1)";
    }
    if (number.type == primitiveType::int32_ && number.value.int32_ == INT32_MIN) {
      return "(-2147483647 - 1)";
    }
    return number.toString();
  }

  static std::string plainNumber(const primitive &number) {
    if (number.isSigned()) {
      return std::to_string(number.to<int64_t>());
    }
    if (number.isUnsigned()) {
      return std::to_string(number.to<uint64_t>());
    }
    if (number.isFloat() && std::isfinite(number.to<double>())) {
      return primitive(number.to<double>()).toString();
    }
    return "null";
  }
};

}  // namespace

json json::parse(const char *&text) {
  if (!text) {
    internal::fail("the text of the JSON is a null pointer");
  }
  reader input(text);
  const json value = input.document();
  text = input.position();
  return value;
}

json json::parse(const std::string &text) { return reader(text.c_str()).document(); }

json &json::load(const char *&text) { return *this = parse(text); }

json &json::load(const std::string &text) { return *this = parse(text); }

json json::read(const std::string &filename) {
  const std::string text = io::read(filename);
  try {
    return parse(text);
  } catch (const exception &failure) {
    internal::fail(filename + ": " + failure.message);
  }
}

void json::write(const std::string &filename) const { io::write(filename, dump()); }

void json::dumpToString(std::string &out, const std::string &indent, const std::string &currentIndent) const {
  if (type != none_) {
    writer{out, syntax::relaxed, indent}.value(*this, currentIndent);
  }
}

std::string json::dump(int indent) const {
  std::string out;
  dumpToString(out, std::string(indent < 0 ? 2 : indent, ' '));
  return out;
}

std::string json::toString() const { return isString() ? string() : dump(); }

std::ostream &operator<<(std::ostream &out, const json &value) {
  return out << value.toString() << (value.isString() ? "" : "\n");
}

std::string internal::toStrictJson(const json &value, numbers style) {
  std::string out;
  writer{out, style == numbers::plain ? syntax::strict : syntax::strictWithLiterals, ""}.value(value, "");
  return out;
}

}  // namespace occa
