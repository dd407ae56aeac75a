import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;

class Orders {
    /** The width of the customer's column. */
    int width(String id) {
        String customer = customerOf(id);
        return customer.length();
    }

    private final List<String> customers = List.of("ada", "bo");

    String customerOf(String id) {
        for (String customer : customers) {
            if (id.startsWith(customer)) {
                return customer;
            }
        }
        return null;
    }

    int version(File file) throws IOException {
        InputStream in = new FileInputStream(file);
        return in.read();
    }

    String joined(List<String> ids) {
        String all = "";
        for (String id : ids) {
            all += id;
        }
        return all;
    }
}
