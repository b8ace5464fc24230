// Usage: compile PLUGIN CARD.txtpb MODULE.mlir
//
// Compiles StableHLO for a card that is only described, and prints the bytes of scratch memory that
// a call would take. XLA_FLAGS can have the result dumped.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pjrt_c_api.h"

static const PJRT_Api *api;

static void fail(const char *text, size_t length) {
  fwrite(text, 1, length, stderr);
  exit(1);
}

static void report(PJRT_Error *error) {
  PJRT_Error_Message_Args args = {.struct_size = PJRT_Error_Message_Args_STRUCT_SIZE, .error = error};
  api->PJRT_Error_Message(&args);
  fail(args.message, args.message_size);
}

// CALL declares the arguments of a function under the given name, and calls it.
#define CALL(function, args, ...)                                                     \
  function##_Args args = {.struct_size = function##_Args_STRUCT_SIZE, __VA_ARGS__}; \
  for (PJRT_Error *error = api->function(&args); error;) report(error)

static char *read_text(const char *path) {
  char *text = NULL;
  size_t room = 0;
  FILE *file = fopen(path, "r");
  if (!file || getdelim(&text, &room, '\0', file) < 0) {
    perror(path);
    exit(1);
  }
  return text;
}

static PJRT_NamedValue option(const char *name, const char *value) {
  return (PJRT_NamedValue){
      .struct_size = PJRT_NamedValue_STRUCT_SIZE,
      .name = name,
      .name_size = strlen(name),
      .type = PJRT_NamedValue_kString,
      .string_value = value,
      .value_size = strlen(value),
  };
}

int main(int count, char **words) {
  void *plugin = count == 4 ? dlopen(words[1], RTLD_LAZY) : NULL;
  if (!plugin) {
    const char *why = count == 4 ? dlerror() : "give a plugin, a card and a module";
    fail(why, strlen(why));
  }
  api = ((const PJRT_Api *(*)(void))dlsym(plugin, "GetPjrtApi"))();
  CALL(PJRT_Plugin_Initialize, start, .extension_start = NULL);

  PJRT_NamedValue card[] = {option("target_config", read_text(words[2])), option("topology", "1x1x1")};
  CALL(PJRT_TopologyDescription_Create, described, .topology_name = "card", .topology_name_size = 4, .create_options = card, .num_options = 2);

  char *module = read_text(words[3]);
  PJRT_Program program = {.struct_size = PJRT_Program_STRUCT_SIZE, .code = module, .code_size = strlen(module), .format = "mlir", .format_size = 4};
  // A CompileOptionsProto. Its field 3 holds device_ordinal (1) = -1, num_replicas (4) = 1 and num_partitions (5) = 1.
  const char options[] = "\x1a\x0f" "\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01" "\x20\x01" "\x28\x01";
  CALL(PJRT_Compile, compiled, .topology = described.topology, .program = &program, .compile_options = options, .compile_options_size = sizeof options - 1);

  CALL(PJRT_Executable_GetCompiledMemoryStats, memory, .executable = compiled.executable);
  printf("%lld\n", (long long)memory.temp_size_in_bytes);
  return 0;
}
