suites += {'test_json': [files('test_json.c'), [format]]}
