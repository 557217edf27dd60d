"""How real explorers depart from the greedy action. Start at epsilon_greedy.py."""
