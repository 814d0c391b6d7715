# Meson puts a program beside the file that defines it, so this file gathers them all in build/bin.
foreach name, parts : programs
  executable(name, parts[0], dependencies: parts[1], implicit_include_directories: false)
endforeach
