package work

import "testing"

func TestRefusedWorkIsNotCounted(t *testing.T) {
	b := New(10)
	if !b.Spend(7) || b.Exceeded() {
		t.Fatal("7 of 10 should be granted")
	}
	if b.Spend(4) || !b.Exceeded() {
		t.Fatal("4 more should be refused")
	}
	if !b.Spend(3) || b.Spent() != 10 || b.Left() != 0 || !b.Exceeded() {
		t.Errorf("smaller work should still be granted: %+v", *b)
	}
}

func TestNilHasNoLimit(t *testing.T) {
	var b *Budget
	if !b.Spend(1<<30) || b.Exceeded() || b.Spent() != 0 {
		t.Error("a nil budget refused or counted work")
	}
}
