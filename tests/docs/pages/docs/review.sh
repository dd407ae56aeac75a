in_project
on_github
block 'restitch review'
printed '4 new comments'
unset "${!GITHUB_@}"

in_checkout
for name in spring-framework zt-zip; do
    (in_project "$PWD/CLONES/$name" && mkdir src/shop &&
        echo 'package shop; public class Till {}' >src/shop/Till.java &&
        echo 'import shop.Till; class Shop {}' >src/Shop.java && commit "Add a till")
done
block review_cost zt-zip 'zt-zip --runs 1'
printed 'median ratio'
