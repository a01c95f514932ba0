// Properties, numbers, dtypes, vectors, hashes and paths. The argument is an empty folder.

#include <thread>

#include "check.hpp"

using occa::dtype_t;
using occa::json;
using occa::primitive;
namespace dtype = occa::dtype;

// An application's globals may use the library before `main` starts and after it ends.
static struct usesGlobals {
  usesGlobals() { use(); }
  ~usesGlobals() { use(); }

  static void use() {
    CHECK(dtype::float4.bytes() == 16);
    CHECK(occa::env::OCCA_CACHE_DIR.back() == '/');
    CHECK(occa::settings().get<int>("kernel/defines/FROM_CONFIG") == 7);
    occa::io::addLibraryPath("root", "/");
    CHECK(occa::io::exists("occa://root/."));
  }
} global;

static void pathsCreateMembers() {
  json props;
  props["defines/N"] = 3;
  props["defines/dfloat"] = "double";
  props["includes"].asArray() += "a.h";
  CHECK(!props["only/looked"].isInitialized());
  CHECK(props.dump(0) == R"({"defines": {"N": 3, "dfloat": "double"}, "includes": ["a.h"], "only": {"looked": {}}})");
  CHECK(props["includes"].dump() == "[\n  \"a.h\"\n]");
  CHECK(props.get<std::string>("defines/dfloat") == "double");
  CHECK(props.get("defines/M", 5) == 5 && !props.has("defines/M"));
  CHECK(props.toVector<std::string>("includes") == occa::strVector{"a.h"});
  CHECK_THROWS("`defines/N` is a number", props["defines/N/x"]);

  props.remove("defines/N").remove("no/such/member");
  CHECK(props["defines"].keys() == occa::strVector{"dfloat"});
  props = props["defines"];
  CHECK(props == json{{"dfloat", "double"}});

  json array(json::array_);
  array[2] = true;
  CHECK(array.dump(0) == "[null, null, true]");
  CHECK_THROWS("has no element 3", static_cast<const json &>(array)[3]);
}

static void mergingRecursesIntoObjectsAlone() {
  json base = json::parse("{defines: {A: 1, B: 2}, includes: ['a'], flags: '-O1'}");
  json later = json::parse("{defines: {B: 3}, includes: ['b']}");
  CHECK(!later["flags"].isInitialized());
  base += later;
  CHECK(base == json::parse("{defines: {A: 1, B: 3}, includes: ['b'], flags: '-O1'}"));

  base["flags"] += " -g";
  base["includes"] += base["includes"];
  CHECK(base["flags"].string() == "-O1 -g");
  CHECK(base["includes"].dump(0) == R"(["b", ["b"]])");
  CHECK_THROWS("cannot add a number to an object", base += 1);
}

static void textIsRelaxed() {
  const json parsed = json::parse("{OP(a,b): 'a\\tb', // A comment.\n \"list\": [1, 0x10, 2.5f,], }");
  CHECK(parsed["OP(a,b)"].string() == "a\tb");
  CHECK(parsed["list"].toVector<double>() == std::vector<double>{1, 16, 2.5});
  CHECK(parsed["list"].dump(0) == "[1, 0x10, 2.5f]");
  CHECK(json::parse(parsed.dump()) == parsed);
  CHECK(!json::parse("  // Nothing else.").isInitialized());

  CHECK_THROWS("at character 7: expected `,` or `}`", json::parse("{a: 1 b: 2}"));
  CHECK_THROWS("expected a closing '", json::parse("{a: 'b\\"));
  CHECK_THROWS("levels of nesting", json::parse(std::string(100000, '[')));
}

static void stringsSpellProperties() {
  const occa::properties spelled("mode: 'OpenMP', kernel: {verbose: true}");
  CHECK(spelled.isString() && spelled.has("mode") && spelled["kernel/verbose"].boolean());

  occa::properties props = spelled;
  props["device_id"] = 1;
  props += "mode: 'CUDA'";
  CHECK(props == json{{"mode", "CUDA"}, {"device_id", 1}, {"kernel", {{"verbose", true}}}});
  CHECK(json("{device_id: 1}").set("mode", "HIP").size() == 2);
  CHECK(!json("see: the manual").has("see"));
}

static void numbersKeepTheirTypes() {
  CHECK(json(0.1).toString() == "1.0000000000000001e-01");
  CHECK(json(0.1f).toString() == "1.00000001e-01f");
  CHECK(json(-3LL).toString() == "-3L");
  CHECK(json(UINT64_MAX).toString() == "18446744073709551615UL");
  CHECK(static_cast<int64_t>(json::parse("3000000000")) == 3000000000);
  CHECK(primitive("-2147483648").type == occa::primitiveType::int32_);
  CHECK(primitive("010").to<int>() == 8 && primitive("0x").isNaN());

  json reassigned = json::parse("1");
  reassigned = 2;
  CHECK(reassigned.toString() == "2");

  CHECK(primitive::add(1, 0.5f).toString() == "1.50000000e+00f");
  CHECK(primitive::lessThan(-1, 1).to<bool>() && !primitive::lessThan(-1, 1u).to<bool>());
  CHECK(primitive::div(-7, 2).to<int>() == -3 && primitive::mod(INT64_MIN, -1).to<int>() == 0);
  CHECK_THROWS("divided by zero", primitive::div(1, 0));
}

static void definesReachAKernelExactly() {
  json props;
  props["defines/THIRD"] = 1.0 / 3;
  props["defines/TENTH"] = 0.1f;
  props["defines/LEAST"] = INT64_MIN;
  props["defines/HUGE_ONE"] = std::numeric_limits<float>::infinity();
  props["defines/TEXT"] = "sizeof(\"a\\\\b\")";
  const char *const source = R"(
    @kernel void show(double *out) {
      for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) {
        out[0] = THIRD; out[1] = TENTH; out[2] = LEAST; out[3] = HUGE_ONE; out[4] = TEXT;
      }
    })";
  const occa::memory out = occa::malloc<double>(5);
  occa::buildKernelFromString(source, "show", props)(out);
  CHECK(contents<double>(out) == std::vector<double>{1.0 / 3, 0.1f, double(INT64_MIN), HUGE_VAL, 4});
}

static void dtypesCompareByIdentity() {
  CHECK(dtype::get<unsigned>() == dtype::int32 && dtype::get<const float *>() == dtype::float_);
  CHECK(dtype::get<json>() == dtype::none && (dtype::none || dtype::byte) == dtype::byte);
  CHECK(dtype_t("float", 4) != dtype::float_);
  CHECK(dtype_t::getBuiltin("uint3").bytes() == 12);

  dtype_t particle("particle");
  particle.addField("position", dtype::double_, 3).addField("id", dtype::int64);
  CHECK(particle.bytes() == 32 && particle["position"].tupleSize() == 3 && particle[1] == dtype::long_);
  CHECK(particle.toString() == "struct particle { double position[3]; long id; }");
  CHECK(dtype::fromJson(particle.toJson()).matches(particle));
  CHECK_THROWS("already has a `id`", particle.addField("id", dtype::int_));

  const dtype_t before = particle;
  particle.registerType();
  const dtype_t after = particle;
  particle.addField("mass", dtype::double_);
  CHECK(before.bytes() == 32 && after.bytes() == 40 && after == particle);
  CHECK_THROWS("contain itself", particle.addField("twins", particle, 2));
  CHECK_THROWS("cannot be changed", dtype_t(dtype::float_).addField("x", dtype::float_));

  const dtype_t either =
      dtype::fromJson(std::string("{type: 'union', fields: [{name: 'i', dtype: {type: 'builtin', name: 'int'}},"
                                  "                         {name: 'd', dtype: {type: 'builtin', name: 'double'}}]}"));
  CHECK(either.unionFieldCount() == 2 && either.bytes() == 8);
  CHECK(dtype_t("colour", 4).addEnumerator("red").enumEnumeratorNames() == occa::strVector{"red"});
}

static void dtypesCastWhenOneRepeatsTheOther() {
  CHECK(dtype::float_.canBeCastedTo(dtype::float4) && dtype::float4.canBeCastedTo(dtype::float2));
  CHECK(dtype::byte.canBeCastedTo(dtype::double3));
  CHECK(!dtype::float2.canBeCastedTo(dtype::float3) && !dtype::float_.canBeCastedTo(dtype::int_));
}

static void vectorsWorkByComponent() {
  occa::double2 v(1, 2);
  v += occa::double2(2, 2);
  CHECK(occa::length(v) == 5 && (2 * v - 1).y == 7 && (-v).s0 == -3);
  CHECK(occa::clamp(occa::int4(-5, 0, 5, 9), 0, 6).w == 6);
  CHECK(occa::cross(occa::float4(0, 1, 0), occa::float4(1, 0, 0)).z == 1);
  CHECK(sizeof(occa::float3) == 16 && occa::typeinfo<occa::float4>::name == "float4");
  CHECK(!occa::dim(128).hasNegativeEntries() && occa::dim(1, -1).hasNegativeEntries());
  CHECK((occa::bitfield(1) << 64) == occa::bitfield(1, 0));
}

static void hashesTellInputsApart() {
  const occa::hash_t digest = occa::hash("text");
  CHECK(digest == occa::hash(std::string("text")) && digest != occa::hash("texu"));
  CHECK(occa::hash_t::fromString(digest.getFullString()) == digest && digest.getString().size() == 16);
  CHECK(occa::hash(ints{1, 2}) != occa::hash(ints{2, 1}));
  CHECK(occa::hash(json{{"a", 1}}) == occa::hash(json::parse("{a: 1}")));
}

static void pathsExpand(const std::string &folder) {
  setenv("TEST_FOLDER", folder.c_str(), 1);
  occa::io::addLibraryPath("mine/", "${TEST_FOLDER}/library/");
  json("answer", 42).write("occa://mine/new/file.json");
  CHECK(occa::io::exists("$TEST_FOLDER/library/new") && !occa::io::exists("occa://other/file.json"));
  CHECK(json::read(folder + "/library/new/file.json").get<int>("answer") == 42);
  CHECK_THROWS("No such file", json::read(folder + "/absent.json"));
  CHECK_THROWS("addLibraryPath", occa::io::read("occa://other/file.json"));

  occa::env::setOccaCacheDir(folder + "/deep/cache");
  CHECK(occa::env::OCCA_CACHE_DIR == folder + "/deep/cache/" && occa::io::exists(folder + "/deep/cache"));
}

static void eachThreadHasItsSettings() {
  occa::settings()["mine"] = true;
  std::thread([] { CHECK(occa::settings().has("kernel") && !occa::settings().has("mine")); }).join();
}

int main(int, char **argv) {
  pathsCreateMembers();
  mergingRecursesIntoObjectsAlone();
  textIsRelaxed();
  stringsSpellProperties();
  numbersKeepTheirTypes();
  definesReachAKernelExactly();
  dtypesCompareByIdentity();
  dtypesCastWhenOneRepeatsTheOther();
  vectorsWorkByComponent();
  hashesTellInputsApart();
  pathsExpand(argv[1]);
  eachThreadHasItsSettings();
  CHECK_THROWS("3 is too many", OCCA_ERROR(3 << " is too many", 3 < 2));
}
