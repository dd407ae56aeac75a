history "$SCRATCH/shop"
history "$SCRATCH/billing"
in_project
move_line src/Report.cs Where 42
export RESTITCH_KB=$SCRATCH/MINED.sqlite
restitch kb mine "$SCRATCH/shop"
block 'kb mine' '~/src/shop' "$SCRATCH/shop" https://example.com/billing.git "file://$SCRATCH/billing"
printed 'PERF: Use Any instead of'

block leave_one_out MINED.sqlite "$RESTITCH_KB"
printed '1 queries'
