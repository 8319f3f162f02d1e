;; passes_luhn(string) -> bool: whether a card or account number has the right check digit.
(module
  (memory (export "memory") 1)
  (global $top (mut i32) (i32.const 8))

  (func (export "parcel_abi_version") (result i32) (i32.const 1))

  ;; Each batch has an instance of its own, so memory is never used twice, and starts as zeros.
  (func $alloc (export "parcel_alloc") (param $size i32) (result i32)
    (local $start i32)
    (local.set $start (global.get $top))
    (global.set $top (i32.add (local.get $start) (local.get $size)))
    (drop (memory.grow (i32.sub (i32.add (i32.shr_u (global.get $top) (i32.const 16)) (i32.const 1)) (memory.size))))
    (local.get $start))
  (func (export "parcel_free") (param i32 i32))

  (func $passes (param $start i32) (param $at i32) (result i32)
    (local $digit i32) (local $doubles i32) (local $sum i32)
    (if (i32.eq (local.get $start) (local.get $at)) (then (return (i32.const 0))))
    (loop $from_the_right
      (local.set $at (i32.sub (local.get $at) (i32.const 1)))
      (local.set $digit (i32.sub (i32.load8_u (local.get $at)) (i32.const 48)))
      (if (i32.gt_u (local.get $digit) (i32.const 9)) (then (return (i32.const 0))))
      (local.set $digit (i32.shl (local.get $digit) (local.get $doubles)))
      (if (i32.gt_u (local.get $digit) (i32.const 9)) (then (local.set $digit (i32.sub (local.get $digit) (i32.const 9)))))
      (local.set $sum (i32.add (local.get $sum) (local.get $digit)))
      (local.set $doubles (i32.eqz (local.get $doubles)))
      (br_if $from_the_right (i32.gt_u (local.get $at) (local.get $start))))
    (i32.eqz (i32.rem_u (local.get $sum) (i32.const 10))))

  ;; In:  rows, 1, tag 5, validity, rows + 1 offsets, text.
  ;; Out: 0, tag 1, validity, a bit for each row.
  (func (export "parcel_fn_passes_luhn") (param $in i32) (param i32) (result i64)
    (local $rows i32) (local $bitmap i32) (local $offset i32) (local $text i32)
    (local $out i32) (local $size i32) (local $row i32) (local $byte i32)
    (local.set $rows (i32.load (local.get $in)))
    (local.set $bitmap (i32.shr_u (i32.add (local.get $rows) (i32.const 7)) (i32.const 3)))
    (local.set $offset (i32.add (i32.add (local.get $in) (i32.const 9)) (local.get $bitmap)))
    (local.set $text (i32.add (local.get $offset) (i32.shl (i32.add (local.get $rows) (i32.const 1)) (i32.const 2))))
    (local.set $size (i32.add (i32.const 2) (i32.shl (local.get $bitmap) (i32.const 1))))
    (local.set $out (call $alloc (local.get $size)))
    (i32.store8 offset=1 (local.get $out) (i32.const 1))
    (memory.copy (i32.add (local.get $out) (i32.const 2)) (i32.add (local.get $in) (i32.const 9)) (local.get $bitmap))
    (block $done
      (loop $each_row
        (br_if $done (i32.eq (local.get $row) (local.get $rows)))
        (local.set $byte (i32.add (i32.add (local.get $out) (local.get $bitmap)) (i32.shr_u (local.get $row) (i32.const 3))))
        (i32.store8 offset=2 (local.get $byte)
          (i32.or (i32.load8_u offset=2 (local.get $byte))
                  (i32.shl (call $passes (i32.add (local.get $text) (i32.load (local.get $offset)))
                                         (i32.add (local.get $text) (i32.load offset=4 (local.get $offset))))
                           (i32.and (local.get $row) (i32.const 7)))))
        (local.set $offset (i32.add (local.get $offset) (i32.const 4)))
        (local.set $row (i32.add (local.get $row) (i32.const 1)))
        (br $each_row)))
    (i64.or (i64.shl (i64.extend_i32_u (local.get $out)) (i64.const 32)) (i64.extend_i32_u (local.get $size)))))
