in_checkout
# The README's own test builds and tests these patches.
block 'restitch fix' 'restitch fix' 'restitch fix --validate analysis'
printed 'resource-leak'
printed 'null-dereference'
