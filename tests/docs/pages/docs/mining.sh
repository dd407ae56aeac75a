needs java
history "$SCRATCH/shop"
cd "$SCRATCH/shop"
git tag v1 HEAD~3
export RESTITCH_KB=$SCRATCH/mined.sqlite
block 'kb export'
printed 'Wrote 3'
# Other tests run the analyzers.
block 'analyzer roslyn' roslyn builtin

cd "$CHECKOUT" && . scripts/cluster-tools.sh
in_checkout
block benchmarks/mining.py 100 2 CLONES "$SCRATCH/shop"
printed 'over 2 commits'
echo "$SCRATCH/shop" >repositories.txt
export PATH=$CHECKOUT/.tools/spark/bin:$PATH SPARK_LOCAL_IP=127.0.0.1 JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1
block spark-submit spark://HOST:7077 local
printed 'Mined 1; 0 failed'
