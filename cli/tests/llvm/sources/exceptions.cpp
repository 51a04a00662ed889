// Streams, containers, virtual calls, a global constructor, and exceptions caught by type.
#include <iostream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct Shape {
    virtual ~Shape() = default;
    virtual double area() const = 0;
};
struct Square : Shape {
    double side;
    explicit Square(double side) : side(side) {
        if (side < 0) throw std::invalid_argument("negative side");
    }
    double area() const override { return side * side; }
};
struct Noisy {
    std::string name;
    ~Noisy() { std::cout << "leaving " << name << '\n'; }
};

static std::map<std::string, int> counts{{"start", 1}};
static thread_local int depth;

static void fail(int kind) {
    Noisy noisy{"fail " + std::to_string(kind)};
    depth++;
    if (kind == 0) Square(-1.0);
    if (kind == 1) (void)std::vector<int>(2).at(5);
    if (kind == 2) throw 42;
    throw "text";
}

static void pass_on(int kind) {
    try {
        fail(kind);
    } catch (const std::invalid_argument &error) {
        std::cout << "invalid: " << error.what() << '\n';
    } catch (int) {
        counts["rethrown"]++;
        throw;
    }
}

int main() {
    std::vector<std::unique_ptr<Shape>> shapes;
    for (int side = 1; side <= 3; side++) shapes.push_back(std::make_unique<Square>(side / 2.0));
    for (const auto &shape : shapes) std::cout << shape->area() << ' ' << bool(dynamic_cast<Square *>(shape.get())) << '\n';
    for (int kind = 0; kind < 4; kind++) {
        try {
            pass_on(kind);
        } catch (const std::logic_error &) {
            counts["logic"]++;
        } catch (int number) {
            counts["number"] = number;
        } catch (...) {
            counts["other"]++;
        }
    }
    for (const auto &[name, count] : counts) std::cout << name << '=' << count << ' ';
    std::cout << depth << std::endl;
}
