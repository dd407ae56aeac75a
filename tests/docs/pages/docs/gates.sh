in_project
cat >Poll.java <<'JAVA'
import java.util.Map;

class Poll {
    private int turnout;

    void vote(Map<String, Integer> votes, String option) {
        if (votes.get(option) == null) {
            System.out.println("first vote");
        }
        int count = votes.get(option) + 1;
        votes.put(option, count);
        turnout++;
    }
}
JAVA
move_line Poll.java 'int count' 20
commit "Add a poll"
sed -i.old 's/^\( *\)int count = .*/\1if (votes.get(option) == null) return;\n&/' Poll.java
git diff >guard.diff && git checkout -q Poll.java
block 'guard.diff'

in_checkout
inferredbugs FOLDER
printf 'id\tkind\tfocused\njava/shop/1\tnull\t1\n' >labels.tsv
block verify_gates 'acceptance --validate' 'acceptance --kinds leak --validate' '[--whole-file]' --whole-file
printed 'developer: 1 of 1 pass'

in_project
clone=$PWD
in_checkout
block review_sample CLONES "$clone"
printed 'safe patches in Java'
