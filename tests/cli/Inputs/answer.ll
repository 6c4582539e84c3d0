define i32 @answer() {
  %slot = alloca i32
  store i32 42, ptr %slot
  %value = load i32, ptr %slot
  ret i32 %value
}
