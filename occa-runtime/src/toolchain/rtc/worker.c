// Compiles programs with the hipRTC library that its one argument names, until its input ends.
//
// Standard input is a socket. A request is four lists: the source, the headers' names, their texts, and the flags.
// A list is a size_t count and then that many strings, each ended by a NUL. A reply is three runs of bytes, each after
// its size_t length: the name of the failure, which is empty on success, the log, and the code.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  size_t count;
  char **strings;
} List;

static void *library;
static FILE *replies;

// The parent notices that we have gone, and compiles by itself.
static void *require(void *pointer) {
  if (!pointer) _Exit(1);
  return pointer;
}

static void *function(const char *name) { return require(dlsym(library, name)); }

static List read_list(void) {
  List list;
  if (fread(&list.count, sizeof list.count, 1, stdin) != 1) _Exit(0);
  list.strings = require(calloc(list.count + 1, sizeof *list.strings));
  for (size_t i = 0; i < list.count; ++i) {
    size_t capacity = 0;
    if (getdelim(&list.strings[i], &capacity, '\0', stdin) < 0) _Exit(1);
  }
  return list;
}

static void free_list(List list) {
  for (size_t i = 0; i < list.count; ++i) free(list.strings[i]);
  free(list.strings);
}

static void write_bytes(const char *bytes, size_t length) {
  fwrite(&length, sizeof length, 1, replies);
  fwrite(bytes, 1, length, replies);
}

// Writes the log or the code, whichever the two functions fetch.
static void write_result(void *program, const char *size_function, const char *bytes_function) {
  int (*get_size)(void *, size_t *) = function(size_function);
  int (*get_bytes)(void *, char *) = function(bytes_function);
  size_t size = 0;
  if (get_size(program, &size) != 0) _Exit(1);
  char *bytes = require(calloc(size + 1, 1));
  if (size > 0 && get_bytes(program, bytes) != 0) _Exit(1);
  write_bytes(bytes, size);
  free(bytes);
}

static void serve_one_request(void) {
  int (*create)(void **, const char *, const char *, int, char **, char **) = function("hiprtcCreateProgram");
  int (*compile)(void *, int, char **) = function("hiprtcCompileProgram");
  int (*destroy)(void **) = function("hiprtcDestroyProgram");
  const char *(*describe)(int) = function("hiprtcGetErrorString");

  List source = read_list();
  List names = read_list();
  List headers = read_list();
  List flags = read_list();

  void *program = NULL;
  if (create(&program, source.strings[0], "kernel", (int)names.count, headers.strings, names.strings) != 0) _Exit(1);
  const int status = compile(program, (int)flags.count, flags.strings);

  const char *failure = status == 0 ? "" : describe(status);
  write_bytes(failure, strlen(failure));
  write_result(program, "hiprtcGetProgramLogSize", "hiprtcGetProgramLog");
  if (status == 0) {
    write_result(program, "hiprtcGetCodeSize", "hiprtcGetCode");
  } else {
    write_bytes("", 0);
  }
  fflush(replies);

  destroy(&program);
  free_list(source);
  free_list(names);
  free_list(headers);
  free_list(flags);
}

int main(int count, char **arguments) {
  if (count != 2) return 1;
  library = require(dlopen(arguments[1], RTLD_LAZY));
  replies = require(fdopen(fileno(stdin), "w"));
  for (;;) serve_one_request();
}
