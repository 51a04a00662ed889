// Small functions with cleanups and handlers, all inlined into one frame. Each exception stops at another depth.
#include <cstdio>
#include <string>

struct Inner {};
struct Outer {};
struct Other {};

__attribute__((noinline)) static void raise(int kind) {
    if (kind == 1) throw 1;
    if (kind == 2) throw Inner();
    if (kind == 3) throw Outer();
    if (kind == 4) throw Other();
}

// Its destructor catches an exception of its own while another is on its way out.
struct Note {
    int number;
    __attribute__((always_inline)) ~Note() {
        try {
            raise(1);
        } catch (int) {
            std::printf(" ~%d", number);
        }
    }
};

__attribute__((always_inline)) inline void cleans_up(int kind) {
    Note note{3};
    std::string text(40, 'x');
    raise(kind);
}

__attribute__((always_inline)) inline void catches(int kind) {
    try {
        Note note{2};
        cleans_up(kind);
    } catch (Inner) {
        std::printf(" inner");
    } catch (int) {
        std::printf(" again");
        throw Outer();
    }
}

__attribute__((noinline)) static void frame(int kind) {
    try {
        Note note{1};
        catches(kind);
    } catch (Outer) {
        std::printf(" outer");
    }
}

int main() {
    for (int kind = 0; kind < 5; kind++) {
        std::printf("%d:", kind);
        try {
            frame(kind);
        } catch (...) {
            std::printf(" main");
        }
        std::puts("");
    }
}
