package com.example.shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ShopTest {
    private static final Product TEA = new Product("T1", "Tea", 350);

    @TempDir Path folder;

    @Test
    void loadsAPriceList() throws IOException {
        PriceList prices = PriceList.load(Files.writeString(folder.resolve("p.csv"), "T1;Tea;350\n\n"));
        assertEquals(TEA, prices.find("T1"));
        assertNull(prices.find("C2"));
    }

    @Test
    void labelsAProduct() {
        assertEquals("Tea (T1)", new PriceList(List.of(TEA)).labelFor("T1"));
    }

    @Test
    void readsTheCurrency() throws IOException {
        Settings settings = new Settings();
        settings.read(Files.writeString(folder.resolve("till.properties"), "currency=NOK").toFile());
        assertEquals("NOK", settings.currency());
    }

    @Test
    void countsTheBytesOfReceipts() throws IOException {
        Receipts receipts = new Receipts(folder.toFile());
        receipts.save(1, List.of(TEA));
        assertEquals("Tea 350\n".length(), receipts.bytesUsed());
    }
}
