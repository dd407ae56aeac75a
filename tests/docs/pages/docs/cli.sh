in_project
block 'restitch fix --apply'
git stash -q && git apply --check fixes.diff

restitch fix --apply --kind leak
block 'restitch verify'
printed 'passed'
