needs mvn javac
run_by .ci/run scripts/test

in_checkout
block 'cargo run'
sed -n '/^```diff/,/^```/{/^```/!p;}' "$PAGE" | printed_lines

block 'cargo install' URL "file://$CHECKOUT"

in_project
add_flight_recording
mkdir infer-out && echo "[$(infer_record)]" >infer-out/report.json
printf 'java.lang.NullPointerException\n\tat Orders.width(Orders.java:11)\n' >app.log
restitch fix --kind leak >theirs.diff
# The later commands need the bugs that `--apply` mends.
block 'restitch check' 'restitch fix --apply ' 'restitch fix --apply; git checkout -q . '
printed 'Wrote the patches for 2 findings'
printed 'Model requests'
