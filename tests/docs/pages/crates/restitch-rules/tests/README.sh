# `scripts/test` runs the cases, so the pages will do for all; and blessing writes only where that run fails.
block 'cargo test' 'CASE=...' 'CASE=count-for-any' $'--test rules  ' $'--test rules -- pages '
printed 'test result: ok'
