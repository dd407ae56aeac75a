in_project
clone=$PWD
in_checkout
block speed.py CLONES "$clone" 'CLONE ' "$clone " BUILD_COMMAND true ANALYZER_COMMAND 'sleep 1'
printed 'times the CPU of parsing'
printed '10 copies take'
printed 'after an edit'
printed 'times faster than sleep'
