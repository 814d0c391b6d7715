node = declare_dependency(
  dependencies: wire,
  link_with: static_library(
    'node',
    'private_folders.c', 'tree_removal.c', 'trusted_path.c',
    dependencies: wire,
    implicit_include_directories: false,
  ),
)
