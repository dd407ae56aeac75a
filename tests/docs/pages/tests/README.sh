run_by .ci/run scripts/test
in_checkout
block test-docs docs/html.md "--build $BUILD docs/html.md"
printed 'ok docs/html.md'
