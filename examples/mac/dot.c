long dot(const long *x, const long *y, long count) {
  long sum = 0;
  for (long index = 0; index < count; index++) sum += x[index] * y[index];
  return sum;
}
