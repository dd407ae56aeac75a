needs javac dotnet
in_project
add_flight_recording
sed 's/class Orders/class Report/' src/Orders.java >src/Report.java
move_line src/Report.java 'all +=' 42
block 'restitch check'
printed 'StringBuilder'
printed 'HashSet'

in_checkout
block perf_rules perf_rules.py 'perf_rules.py --rule string-concat-in-loop'
