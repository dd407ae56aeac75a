package shop;

import java.io.*;
import java.util.*;
import java.util.concurrent.*;

public class Shop {
    static class Customer {
        String name;
        Customer referrer;

        Customer(String name) {
            this.name = name;
        }
    }

    private final Map<String, Customer> customers = new HashMap<>();
    private final Map<String, Integer> visits = new ConcurrentHashMap<>();
    private final List<String> cart = new ArrayList<>(List.of("tea", "", "jam", "rye"));

    void thank(Customer customer) {
        System.out.println("Thanks to " + customer.referrer.name);
    }

    void greetAll(List<String> ids) {
        for (String id : ids) {
            greet(customers.get(id));
        }
    }

    private void greet(Customer customer) {
        System.out.println(customer.name);
    }

    void count(Customer customer) {
        visits.remove(customer.name);
    }

    void printNames(List<String> names) {
        names.forEach(name -> {
            System.out.println(name.trim());
        });
    }

    void tidy() {
        for (String item : cart) {
            if (item.isEmpty()) {
                cart.remove(item);
            }
        }
    }

    void printHead(String text) throws IOException {
        BufferedReader reader = new BufferedReader(new StringReader(text));
        String title = reader.readLine();
        reader.close();
        System.out.println(title + reader.readLine());
    }

    String item(int position) {
        return cart.get(position);
    }

    public static void main(String[] args) throws Exception {
        Shop shop = new Shop();
        shop.customers.put("a", new Customer("Ann"));
        switch (args[0]) {
            case "chain" -> shop.thank(new Customer("Bo"));
            case "passed" -> shop.greetAll(List.of("x", "a"));
            case "argument" -> shop.count(new Customer(null));
            case "wrapped" -> CompletableFuture.runAsync(() -> shop.printNames(Arrays.asList(null, "Cy"))).get();
            case "iteration" -> shop.tidy();
            case "closed" -> shop.printHead("a\nb");
            default -> shop.item(9);
        }
        System.out.println("done");
    }
}
