# `scripts/test` runs every fuzzer, so one will do here.
block mutated RESTITCH_FUZZ=100 RESTITCH_FUZZ=1 '--workspace mutated' '-p restitch-model mutated_batch'
printed '1 passed'
