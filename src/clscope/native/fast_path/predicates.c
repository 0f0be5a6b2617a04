/* Tests whether a plan's specialised code is right for a launch. It is the twin, for numbers that
 * fit 64 bits, of the function that compiler/predicates.py compiles from the same steps. */
#include "fast_path.h"

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}

/* A signed integer of `size` bytes. */
static int64_t input(const char *place, int64_t size) {
  u64 bits = 0, unused = 64 - 8 * size;
  memcpy(&bits, place, size);
  return (int64_t)(bits << unused) >> unused;
}

/* Returns false if a comparison fails, or if the result would not be the one that Python gives. */
static bool take(u64 operation, int64_t a, int64_t b, const char *block, int64_t *result) {
  bool may_divide = a != INT64_MIN && b != INT64_MIN;
  switch (operation) {
  case CS_OPERATION_CONSTANT: *result = a; return true;
  case CS_OPERATION_INPUT: *result = input(block + a, b); return true;
  case CS_OPERATION_ADD: return !__builtin_add_overflow(a, b, result);
  case CS_OPERATION_SUBTRACT: return !__builtin_sub_overflow(a, b, result);
  case CS_OPERATION_MULTIPLY: return !__builtin_mul_overflow(a, b, result);
  case CS_OPERATION_SHIFT:
    return b >= 0 && b < 63 && !__builtin_mul_overflow(a, (int64_t)1 << b, result);
  case CS_OPERATION_DIVIDE:
  case CS_OPERATION_MODULO:
    if (!b || !may_divide) return false;
    bool rounds_down = a % b && (a < 0) != (b < 0);
    *result = operation == CS_OPERATION_DIVIDE ? a / b - rounds_down : a % b + rounds_down * b;
    return true;
  case CS_OPERATION_AND: *result = a & b; return true;
  case CS_OPERATION_MIN: *result = a < b ? a : b; return true;
  case CS_OPERATION_MAX: *result = a > b ? a : b; return true;
  case CS_OPERATION_GCD: *result = may_divide ? greatest_common_divisor(a, b) : 0; return may_divide;
  case CS_OPERATION_BIT_LENGTH: *result = a > 0 ? 64 - __builtin_clzll(a) : 0; return a >= 0;
  case CS_OPERATION_EQUAL: return a == b;
  case CS_OPERATION_UNEQUAL: return a != b;
  case CS_OPERATION_LESS: return a < b;
  case CS_OPERATION_AT_MOST: return a <= b;
  case CS_OPERATION_GREATER: return a > b;
  case CS_OPERATION_AT_LEAST: return a >= b;
  }
  return false;
}

bool predicate_holds(const cs_plan *plan, const char *block) {
  cs_predicate_step *steps = plan->steps;
  for (cs_predicate_step *step = steps; step < steps + plan->step_count; step++) {
    bool is_literal = step->operation <= CS_OPERATION_INPUT;
    int64_t a = is_literal ? step->left : steps[step->left].result;
    int64_t b = is_literal ? step->right : steps[step->right].result;
    if (!take(step->operation, a, b, block, &step->result)) return false;
  }
  return true;
}
