in_project
blocks
printed '<START_BUG>'
printed '/* PERF: '
