package com.example.shop;

import java.io.File;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.util.List;

/** A folder with one text file for each sale. */
public final class Receipts {
    private final File folder;

    public Receipts(File folder) {
        this.folder = folder;
    }

    public void save(int number, List<Product> basket) throws IOException {
        try (Writer out = Files.newBufferedWriter(new File(folder, number + ".txt").toPath())) {
            for (Product product : basket) {
                out.write(product.name() + " " + product.priceInCents() + "\n");
            }
        }
    }

    public long bytesUsed() {
        long total = 0;
        File[] files = folder.listFiles();
        for (File file : files) {
            total += file.length();
        }
        return total;
    }
}
