in_project
clone=$PWD
in_checkout
block prove.py 'acceptance/java/src acceptance/csharp/src' "$clone"
printed 'passed'
