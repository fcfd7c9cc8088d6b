apparatus: pair
law:
  - {term: fading, strength: 0.2, reach: 3}
