in_project
(inferredbugs "$SCRATCH/InferredBugs" && cd "$SCRATCH/InferredBugs" && git init -q && commit "Add the data")
cp "$SCRATCH/InferredBugs/java/shop/1/method_before.txt" Method.java
block 'kb import' https://github.com/microsoft/InferredBugs "file://$SCRATCH/InferredBugs"
printed 'Added 1'

in_checkout
inferredbugs INFERREDBUGS
# Two bases of different sizes need two different methods to be spliced from.
mkdir -p INFERREDBUGS/java/zoo/1 && cp "$SCRATCH/project/src/Orders.java" INFERREDBUGS/java/zoo/1/method_before.txt
block retrieval_scaling INFERREDBUGS/java 'INFERREDBUGS/java 1 2'
printed 'ratio:'
