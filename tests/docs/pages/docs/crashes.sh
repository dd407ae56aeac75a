needs javac
cp -r "$CHECKOUT/crates/restitch/tests/crashes/java/." .
cp passed.txt app.log
restitch fix --crash app.log --validate analysis >fix.diff || true
block 'restitch check --crash'
printed 'is null for a missing key'
printed 'passed'
