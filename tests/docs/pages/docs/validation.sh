needs mvn javac perl
cp -r "$CHECKOUT/examples/java" old && cd old
rm -r src/test src/main/java/com/example/shop/{PriceList,Product,Receipts}.java
perl -pi -e 's|<maven.compiler.release>.*|<maven.compiler.source>1.6</maven.compiler.source><maven.compiler.target>1.6</maven.compiler.target>|' pom.xml
grep -q '>1.6<' pom.xml
block perl 'restitch fix' 'restitch fix --validate build'
printed 'build passed'
