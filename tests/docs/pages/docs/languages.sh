in_checkout
block survey FOLDER... examples
