suites += {
  'test_tree_removal': [files('test_tree_removal.c'), [node]],
}
