package com.example.shop;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Properties;

/** The till's settings. */
public final class Settings {
    private final Properties values = new Properties();

    public void read(File file) throws IOException {
        InputStream in = new FileInputStream(file);
        values.load(in);
    }

    public String currency() {
        String currency = values.getProperty("currency");
        if (currency.isEmpty() || currency == null) {
            return "EUR";
        }
        return currency;
    }
}
