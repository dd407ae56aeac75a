needs mvn javac dotnet
in_checkout
inferredbugs FOLDER
block placement
printed '100.0%'

mkdir "$SCRATCH/both" && cp -r examples/{java,csharp} "$SCRATCH/both"
in_project
mkdir infer-out && echo "[$(infer_record)]" >infer-out/report.json
block 'restitch fix --report' \
    'restitch fix --analyzer' 'cd ../both/java; restitch fix --validate analysis --rule OS_OPEN_STREAM --analyzer' \
    'restitch check' 'cd ../csharp; restitch check'
printed 'SpotBugs no longer reports it'
printed 'resource-leak'
