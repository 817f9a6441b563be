// gdb: break zoo::look
// gdb: continue
// gdb: print *animal
// shows: legs = 2, static kinds = 12
// gdb: up
// gdb: print bird
// shows: = {<zoo::Animal> = {_vptr$Animal = 0x
// shows: wings = {5, 6}, size = zoo::Size::Large
// gdb: ptype bird
// shows: struct zoo::Bird<short, -3> [with T = short] : public virtual zoo::Animal {
// shows: virtual int sound(void) const;
// gdb: continue
// shows: exited normally
namespace zoo {
enum class Size : unsigned char { Small, Large = 200 };

struct Animal {
  int legs = 2;
  static const int kinds = 12;
  virtual int sound() const { return kinds; }
};

template <class T, int Pitch> struct Bird : virtual Animal {
  T wings[2] = {5, 6};
  Size size = Size::Large;
  int sound() const override { return Pitch; }
};

__attribute__((noinline)) int look(const Animal *animal) { return animal->sound() + animal->legs; }
}

int main() {
  zoo::Bird<short, -3> bird;
  return zoo::look(&bird) + 1;
}
