package com.example.shop;

/** One line of the price list. */
public record Product(String code, String name, int priceInCents) {}
