package com.example.shop;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The products on sale, read from lines of the form {@code code;name;cents}. */
public final class PriceList {
    private final List<Product> products;

    public PriceList(List<Product> products) {
        this.products = List.copyOf(products);
    }

    public static PriceList load(Path file) throws IOException {
        List<Product> products = new ArrayList<>();
        BufferedReader reader = Files.newBufferedReader(file);
        String line;
        while ((line = reader.readLine()) != null) {
            // Suppliers pad their exports with empty lines.
            if (!line.isBlank()) {
                String[] fields = line.split(";");
                products.add(new Product(fields[0], fields[1], Integer.parseInt(fields[2])));
            }
        }
        reader.close();
        return new PriceList(products);
    }

    /** Returns null if no product has this code. */
    public Product find(String code) {
        for (Product product : products) {
            if (product.code().equals(code)) {
                return product;
            }
        }
        return null;
    }

    public String labelFor(String code) {
        Product product = find(code);
        String name = product.name();
        if (product == null) {
            return "unknown item";
        }
        return name + " (" + code + ")";
    }
}
