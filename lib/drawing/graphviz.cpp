// Graphviz runs as a child process, which keeps its libraries out of every other command's start.
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "core/files.hpp"
#include "drawing/drawing.hpp"

namespace onnxkit {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// With files in place of pipes, neither side can wait for the other.
File temporary_file() {
  File file(fdopen(memfd_create("onnxkit", MFD_CLOEXEC), "w+"), std::fclose);
  require(file != nullptr, "cannot make a temporary file");
  return file;
}

std::string content_of(const File& file) {
  std::string content(lseek(fileno(file.get()), 0, SEEK_END), '\0');
  require(pread(fileno(file.get()), content.data(), content.size(), 0) == std::ssize(content),
          "cannot read Graphviz's result");
  return content;
}

}  // namespace

std::string render(const std::string& dot, const std::string& format) {
  const File input = temporary_file();
  const File output = temporary_file();
  require(pwrite(fileno(input.get()), dot.data(), dot.size(), 0) == std::ssize(dot),
          "cannot write a temporary file");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(input.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDOUT_FILENO);
  std::string program = "dot";
  std::string flag = "-T" + format;
  const std::array<char*, 3> arguments = {program.data(), flag.data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw Error("laying a graph out needs Graphviz's dot, which is not on the PATH",
                "install it with your package manager (apt install graphviz)");
  }
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  require(status == 0, "Graphviz could not draw the model");
  return content_of(output);
}

}  // namespace onnxkit
