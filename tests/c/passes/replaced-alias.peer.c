int replaced = 7, writable = 2;

void change(void) { writable = 3; }
