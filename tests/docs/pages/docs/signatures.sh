in_project
block unresolved '[--why] FOLDER...' .
printed 'not generated'
